#include "compare/printed_results.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/format.hpp"

namespace hotwarp::compare {
namespace {

using enum Trial::Results;

Agreement agreement(std::string_view before, std::string_view after, bool has_ended = true) {
  return compare_results({{before, true}}, {{after, has_ended}}, 1);
}

TEST(PrintedResults, LeaveOutTimingsAndCounters) {
  for (const char* line :
       {"step: {} ms", "Elapsed time = {}", "{} GB/s", "{} it/s", "tokens/s {}", "step_ms={}", "peak memory {}",
        "2026-01-02 10:11:{} epoch {}", " 40%|##  | loss={}", "a.py:3: UserWarning: {}", "step {}/100"}) {
    const auto with = [&](int number) { return vstrf(line, fmt::make_format_args(number, number)); };
    EXPECT_EQ(agreement(with(12), with(34)).results, kUnchecked) << line;
  }
}

TEST(PrintedResults, DifferBeyondTheToleranceAndTheLastDigit) {
  EXPECT_EQ(agreement("step 1 loss 2.000 (9 ms)", "step 1 loss 2.004 (3 ms)").text, "`loss` within 0.2%");
  EXPECT_EQ(agreement("loss: 2.00\r\n", "loss: 2.10\r\n").text, "`loss` is 2.1, not 2");
  EXPECT_EQ(agreement("error 0.02", "error 0.03").results, kAgree);
  EXPECT_EQ(agreement("hits = 20", "hits = 21").results, kDiffer);
  EXPECT_EQ(agreement("loss 1.5e-3", "loss nan").results, kDiffer);
  EXPECT_EQ(agreement("sum 0.000", "sum 5.000").results, kDiffer);
  EXPECT_EQ(agreement("{'loss': 3.25, 'lr': 1e-05}", "{'loss': 3.25, 'lr': 1e-05}").text, "the same numbers");
}

TEST(PrintedResults, HeedTheProgramsOwnVerdict) {
  EXPECT_EQ(agreement("Test PASSED\n", "Test FAILED\n").results, kDiffer);
  EXPECT_EQ(agreement("Test PASSED\n", "Test PASSED\n").results, kAgree);
  EXPECT_EQ(agreement("Test PASSED\n", "", false).results, kUnchecked);
}

TEST(PrintedResults, CompareOnlyWhatAStoppedRunPrintedWhole) {
  EXPECT_EQ(agreement("loss 2.50\nloss 1.75\nloss 1.00\n", "loss 2.50\nloss 1", false).results, kAgree);
}

TEST(PrintedResults, SeldomTakeNoiseForAChange) {
  std::mt19937 random(1);
  const auto runs = [&](double mean) {
    std::normal_distribution<double> loss(mean, 0.1);
    std::vector<PrintedResults> all;
    all.reserve(3);
    for (int run = 0; run < 3; ++run)
      all.emplace_back(strf("loss {}\nloss {}\nloss {}\n", loss(random), loss(random), loss(random)), true);
    return all;
  };
  int false_alarms = 0, caught = 0;
  for (int i = 0; i < 200; ++i) {
    false_alarms += compare_results(runs(2), runs(2), 1).results == kDiffer ? 1 : 0;
    caught += compare_results(runs(2), runs(4), 1).results == kDiffer ? 1 : 0;
  }
  EXPECT_LE(false_alarms, 6);
  EXPECT_GE(caught, 195);
}

}  // namespace
}  // namespace hotwarp::compare
