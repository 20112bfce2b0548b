#include "base/text.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "base/error.hpp"
#include "base/format.hpp"
#include "import/text/parsing/numbers.hpp"
#include "import/text/parsing/table.hpp"
#include "import/text/parsing/units.hpp"
#include "model/kernels/metric_catalog.hpp"

namespace hotwarp {
namespace {

using Kind = import::NumberReader::Kind;

struct Locale {
  std::string group;
  char decimal;
  std::size_t upper_group_digits = 3;
};

Locale any_locale() {
  const std::vector<Locale> locales{{"", '.'},  {"", ','},  {",", '.'},   {".", ','},
                                    {" ", ','}, {"'", '.'}, {",", '.', 2}};
  return locales[*rc::gen::inRange<std::size_t>(0, locales.size())];
}

std::string spell(std::uint64_t whole, const std::string& fraction, const Locale& locale) {
  std::string text = std::to_string(whole);
  for (std::size_t digits = 3, at = text.size(); at > digits; digits = locale.upper_group_digits) {
    text.insert(at -= digits, locale.group);
  }
  return fraction.empty() ? text : text + locale.decimal + fraction;
}

std::uint64_t any_whole() {
  return *rc::gen::arbitrary<std::uint64_t>() % *rc::gen::element(10U, 1000U, 1000000U, ~0U);
}

std::string any_fraction() {
  return *rc::gen::container<std::string>(*rc::gen::inRange<std::size_t>(0, 7), rc::gen::inRange('0', ':'));
}

double value_of(std::uint64_t whole, const std::string& fraction) { return std::stod(strf("{}.{}", whole, fraction)); }

RC_GTEST_PROP(Numbers, ACountReadsBackInAnyLocale, ()) {
  const std::uint64_t count = any_whole();
  import::NumberReader numbers;
  RC_ASSERT(numbers.read(spell(count, "", any_locale()), Kind::kWhole).value_or(-1) == static_cast<double>(count));
  numbers.check_doubts();
}

RC_GTEST_PROP(Numbers, OneClearNumberOrTheFlagSettlesAllOthers, (bool has_flag)) {
  const Locale locale = any_locale();
  const std::uint64_t whole = any_whole();
  const std::string fraction = any_fraction();
  import::NumberReader numbers(has_flag ? std::optional(locale.decimal) : std::nullopt);
  if (!has_flag) numbers.read(spell(1, "5", locale), Kind::kReal);
  RC_ASSERT(numbers.read(spell(whole, fraction, locale), Kind::kReal).value_or(-1) == value_of(whole, fraction));
  numbers.check_doubts();
}

RC_GTEST_PROP(Numbers, ANumberAloneIsRightOrRefused, ()) {
  const std::uint64_t whole = any_whole();
  const std::string fraction = any_fraction();
  import::NumberReader numbers;
  const double value = numbers.read(spell(whole, fraction, any_locale()), Kind::kReal).value_or(-1);
  if (value != value_of(whole, fraction)) RC_ASSERT_THROWS_AS(numbers.check_doubts(), Error);
}

TEST(Numbers, RefuseWhatIsMalformed) {
  for (const char* text :
       {"", "-", "1,2,3", "1..5", "12,34.5", "1 2", "1.5x", "0x10", "1e999", "1e", "5,", "1,234,5"}) {
    EXPECT_EQ(import::NumberReader().read(text, Kind::kReal), std::nullopt) << text;
  }
}

double scale_of(const std::string& unit) { return import::parse_unit(unit).value_or(import::Unit{.scale = -1}).scale; }

RC_GTEST_PROP(Units, PrefixesAndRatesMultiply, ()) {
  const std::vector<std::string> prefixes{"", "K", "M", "G", "T"}, seconds{"n", "u", "m", ""};
  const auto size = *rc::gen::inRange<std::size_t>(0, prefixes.size());
  const auto time = *rc::gen::inRange<std::size_t>(0, seconds.size());
  const std::string bytes = prefixes[size] + *rc::gen::element<std::string>("byte", "B");
  const std::string second = seconds[time] + *rc::gen::element<std::string>("s", "sec", "second");
  RC_ASSERT(scale_of(bytes) == std::pow(1000, size));
  RC_ASSERT(scale_of(second) == std::pow(1000, time));
  RC_ASSERT(scale_of(bytes + "/" + second) == scale_of(bytes) * 1e9 / scale_of(second));
  RC_ASSERT(scale_of(bytes + "/block") == scale_of(bytes));
}

TEST(Units, OldAndNewSpellingsAgree) {
  EXPECT_EQ(scale_of("cycle/nsecond"), scale_of("Ghz"));
  EXPECT_EQ(scale_of("\u03bcs"), scale_of("usecond"));
  EXPECT_EQ(scale_of("KiB"), 1024);
  EXPECT_EQ(scale_of("pass"), 1);
  EXPECT_FALSE(import::parse_unit("CachePreferNone"));
}

TEST(MetricCatalog, ReadsUnitsOffNames) {
  EXPECT_EQ(metric_unit("gpu__time_duration.sum"), "ns");
  EXPECT_EQ(metric_unit("dram__bytes_read.sum.per_second"), "byte/s");
  EXPECT_EQ(metric_unit("dram__bytes.sum.peak_sustained"), "byte/cycle");
  EXPECT_EQ(metric_unit("gpc__cycles_elapsed.avg.per_second"), "Hz");
  EXPECT_EQ(metric_unit("sm__warps_active.avg.per_cycle_active"), "warp");
  EXPECT_EQ(metric_unit("derived__memory_l2_theoretical_sectors_global_excessive"), "sector");
  EXPECT_EQ(metric_unit("SM_B.TriageCompute.l1tex__t_sectors.sum"), "sector");
  EXPECT_EQ(metric_unit("launch__waves_per_multiprocessor"), "");
}

RC_GTEST_PROP(Table, QuotedCellsReadBack, ()) {
  const std::string delimiter(1, *rc::gen::elementOf(std::string(",;\t|")));
  import::Cells cells;
  std::string line;
  for (int left = *rc::gen::inRange(0, 6); left > 0; --left) {
    const auto text = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a\" ,;\t|")));
    cells.emplace_back(trim(text));
    line.append("\"").append(replace_all(text, "\"", "\"\"")).append("\"").append(delimiter);
  }
  cells.emplace_back("end");
  RC_ASSERT(import::TableLayout("a" + delimiter + "b").split(line + "end") == cells);
}

TEST(Table, ForgivesQuotesThatWereEdited) {
  const import::TableLayout layout("a,b");
  EXPECT_EQ(layout.split(R"( "a,b" , 5" wide,,"f<"x">","cut, sho)"),
            (import::Cells{"a,b", "5\" wide", "", "f<\"x\">", "cut, sho"}));
  EXPECT_EQ(layout.split(R"(1,"",)"), import::Cells{"1"});
}

}  // namespace
}  // namespace hotwarp
