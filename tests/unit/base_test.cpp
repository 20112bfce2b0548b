#include <gtest/gtest.h>
#include <sys/stat.h>

#include <random>

#include "base/format.hpp"
#include "base/json_tree.hpp"
#include "base/json_writer.hpp"
#include "base/statistics.hpp"
#include "base/system/files.hpp"
#include "base/system/process.hpp"
#include "base/text.hpp"
#include "model/stage_name.hpp"

namespace hotwarp {
namespace {

TEST(Process, ANamedPipeWhoseWriterHasGoneIsAnEmptyInput) {
  const TemporaryFolder folder;
  const ProcessSpec spec{.command = {"wc", "-c"}, .input_file = folder.path() + "/commands"};
  ASSERT_EQ(mkfifo(spec.input_file.c_str(), 0600), 0);
  EXPECT_EQ(run_process(spec).output, "0\n");
}

TEST(Quantile, OfALongListIsThatOfItsSortedValues) {
  std::mt19937 random(1);
  for (const unsigned kinds : {1U, 3U, 1000U, ~0U}) {
    std::vector<std::int64_t> values(100'002);
    for (std::int64_t& value : values) value = static_cast<std::int64_t>(random() % kinds);
    std::vector<std::int64_t> sorted = values;
    std::ranges::sort(sorted);
    EXPECT_EQ(quantile(values, 0.5), static_cast<double>(sorted[50'000] + sorted[50'001]) / 2);
    EXPECT_EQ(std::pair(quantile(values, 0), quantile(values, 1)),
              (std::pair<double, double>(sorted.front(), sorted.back())));
  }
}

TEST(Format, KeepsThreeDigitsAndRollsOverToTheNextUnit) {
  EXPECT_EQ(format_duration(12'345'678), "12.3 ms");
  EXPECT_EQ(format_duration(999'600), "1 ms");
  EXPECT_EQ(format_duration(5e12), "5,000 s");
  EXPECT_EQ(format_percent(0.01), "<0.1%");
  EXPECT_EQ(format_percent(99.7), "99.7%");
  EXPECT_EQ(format_plural(1200, "launch"), "1,200 launches");
}

TEST(JsonTree, ReadsNumbersExactlyAndThoseOutOfRangeAsAbsent) {
  const auto numbers = JsonTree("[9007199254740993, 0.1, -2e3, NaN, 0." + std::string(400, '0') + "1]").items();
  EXPECT_EQ(numbers.at(0).integer(), 9007199254740993);
  EXPECT_EQ(numbers.at(1).number(), 0.1);
  EXPECT_EQ(numbers.at(2).number(), -2000);
  EXPECT_FALSE(numbers.at(3).number() || numbers.at(4).number());
}

TEST(Text, ElidesWholeCharacters) { EXPECT_EQ(elide("äöüäöü", 4), "äöü…"); }

TEST(Text, MeasuresColumnsOnATerminal) {
  EXPECT_EQ(text_width("solve…"), 6);
  EXPECT_EQ(text_width("求解器 🚀"), 9);
  EXPECT_EQ(text_width("e\u0301te\u0301"), 3);
  EXPECT_EQ(text_width("a\tb"), 3);
}

TEST(Text, ElidesByColumns) {
  EXPECT_EQ(elide("求解器", 6), "求解器");
  EXPECT_EQ(elide("求解器", 5), "求解…");
  EXPECT_EQ(elide("求解器", 4), "求…");
  EXPECT_EQ(elide("e\u0301te\u0301", 3), "e\u0301te\u0301");
  EXPECT_EQ(elide("e\u0301te\u0301", 2), "e\u0301…");
  EXPECT_LT(elide(replace_all(std::string(10'000, '.'), ".", "\u0301"), 10).size(), 100);
}

TEST(Text, RepairsEachByteThatIsNotUtf8) {
  EXPECT_EQ(valid_utf8("caf\xe9 \xc0\xaf \xed\xa0\x80 求\xe8\xa7"), "caf� �� ��� 求��");
}

TEST(Text, QuotesWordsForAShell) { EXPECT_EQ(shell_command({"a b", "it's", "-k", ""}), R"('a b' 'it'\''s' -k '')"); }

TEST(Text, EscapesWhatAReportCannotShow) { EXPECT_EQ(shell_word("é'\\\n\t\xff"), R"($'é\'\\\n\011\377')"); }

TEST(Json, ReplacesBytesThatAreNotText) { EXPECT_EQ(to_json(std::string("a\xff\"")), "\"a\uFFFD\\\"\"\n"); }

TEST(Statistics, InterpolatesTheMedian) { EXPECT_EQ(median(std::vector{4, 1, 3, 2}), 2.5); }

TEST(StageName, LosesPerCallIdsOnly) {
  EXPECT_EQ(stage_name("aten::mm, seq = 12, op_id = 7"), "aten::mm");
  EXPECT_EQ(stage_name("ProfilerStep#31"), "ProfilerStep");
  EXPECT_EQ(stage_name("train step 4/100 forward"), "train step forward");
  EXPECT_EQ(stage_name("iteration_7"), "iteration");
  EXPECT_EQ(stage_name("layer 3"), "layer 3");
  EXPECT_EQ(stage_name("#7"), "#");
  EXPECT_EQ(stage_name("#2 solve"), "#2 solve");
  EXPECT_EQ(stage_name("batchnorm2d"), "batchnorm2d");
  EXPECT_EQ(stage_name("Optimizer.step#AdamW.step"), "Optimizer.step#AdamW.step");
}

}  // namespace
}  // namespace hotwarp
