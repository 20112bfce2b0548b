#include "compare/statistics.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdio>
#include <map>
#include <random>

namespace hotwarp {
namespace {

// Processes that differ by 3%, on a machine whose speed wanders and warms up, and where one in twenty is held up.
class Machine {
 public:
  explicit Machine(unsigned seed) : random_(seed) {}

  double run(double cost) {
    drift_ += 0.002 + 0.005 * normal();
    const double hold_up = uniform() < 0.05 ? 1.2 + 1.8 * uniform() : 1;
    return cost * std::exp(drift_ + 0.03 * normal()) * hold_up;
  }

 private:
  // The standard library's distributions differ between its makers, and the figures should not.
  double uniform() { return (static_cast<double>(random_()) + 0.5) / 4294967296.0; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * M_PI * uniform());
  }

  std::mt19937 random_;
  double drift_ = 0;
};

struct Series {
  std::map<Verdict, int> verdicts;
  int covered = 0;
  double mean_pairs = 0;
};

// One run of the candidate in six takes `now_and_then` times as long.
Series run_trials(int trials, double slowdown_pct, double now_and_then = 1) {
  constexpr double kGatePct = 5;
  constexpr std::size_t kPairsInBudget = 60;
  Series series;
  for (int trial = 0; trial < trials; ++trial) {
    Machine machine(trial);
    std::mt19937 dice(~trial);
    compare::Samples baseline, candidate;
    while (baseline.size() < kPairsInBudget && !compare::is_decided(baseline, candidate, {kGatePct, true})) {
      const bool baseline_first = compare::baseline_goes_first(baseline.size());
      if (baseline_first) baseline.push_back(machine.run(1));
      candidate.push_back(machine.run((1 + slowdown_pct / 100) * (dice() % 6 == 0 ? now_and_then : 1)));
      if (!baseline_first) baseline.push_back(machine.run(1));
    }
    const compare::ChangeEstimate change =
        compare::estimate_change(baseline, candidate, true).value_or(compare::ChangeEstimate{});
    const Verdict trimmed = compare::judge(change.change_pct(), change.low_pct, change.high_pct, kGatePct);
    ++series.verdicts[compare::heed_outliers(trimmed, baseline, candidate, kGatePct)];
    series.covered += change.low_pct <= slowdown_pct && slowdown_pct <= change.high_pct ? 1 : 0;
    series.mean_pairs += static_cast<double>(baseline.size()) / trials;
  }
  std::printf("%+g%%: %.1f pairs, interval right in %d of %d;", slowdown_pct, series.mean_pairs, series.covered,
              trials);
  for (const auto& [verdict, count] : series.verdicts) std::printf(" %s %d", to_string(verdict).data(), count);
  std::printf("\n");
  return series;
}

TEST(Gate, PassesIdenticalPrograms) {
  Series series = run_trials(1000, 0);
  EXPECT_LE(series.verdicts[Verdict::kRegressed] + series.verdicts[Verdict::kInconclusive], 2);
  EXPECT_LE(series.verdicts[Verdict::kImproved], 10);
  EXPECT_GE(series.covered, 900);
}

TEST(Gate, CatchesASlowdownOfTenPercent) { EXPECT_GE(run_trials(1000, 10).verdicts[Verdict::kRegressed], 990); }

TEST(Gate, SeesASlowdownThatStrikesNowAndThen) {
  Series series = run_trials(1000, 0, 10);
  EXPECT_GE(series.verdicts[Verdict::kRegressed] + series.verdicts[Verdict::kInconclusive], 950);
}

TEST(Gate, SeesAGainOfTenPercent) { EXPECT_GE(run_trials(1000, -10).verdicts[Verdict::kImproved], 990); }

TEST(Estimate, IsStudentsIntervalForFewPairs) {
  // Log ratios 0.1, 0.2 and 0.3: a standard error of 0.1 / sqrt(3), times t(2) = 4.3027.
  const auto change = compare::estimate_change({1, 2, 4}, {std::exp(0.1), 2 * std::exp(0.2), 4 * std::exp(0.3)}, true)
                          .value_or(compare::ChangeEstimate{});
  EXPECT_NEAR(change.baseline, 2, 1e-9);
  EXPECT_NEAR(change.change_pct(), 100 * std::expm1(0.2), 1e-9);
  EXPECT_NEAR(change.low_pct, 100 * std::expm1(0.2 - 0.24841), 1e-2);
  EXPECT_NEAR(change.high_pct, 100 * std::expm1(0.2 + 0.24841), 1e-2);
}

TEST(Estimate, IgnoresAnOutlierAndCopesWithoutSpread) {
  const compare::Samples steady(10, 5), held_up{5, 5, 5, 5, 500, 5, 5, 5, 5, 5};
  EXPECT_NEAR(compare::typical_value(held_up), 5, 1e-9);
  for (const bool paired : {true, false}) {
    const auto change =
        compare::estimate_change(steady, held_up, paired).value_or(compare::ChangeEstimate{1, 2, 100, 100});
    EXPECT_NEAR(change.high_pct, 0, 1e-9);
  }
  EXPECT_FALSE(compare::estimate_change({1}, {1, 2}, false));
}

TEST(Estimate, HasAnIntervalForAScoreBelowZero) {
  const auto change =
      compare::estimate_change({-12, -10, -8}, {-13, -12, -11}, true).value_or(compare::ChangeEstimate{});
  EXPECT_NEAR(change.change_pct(), -20, 1e-9);
  EXPECT_NEAR(change.high_pct, -20 + 10 * 4.303 / std::sqrt(3), 0.01);
  const compare::Question gate{.threshold_pct = 5, .is_gate = true, .higher_is_better = true};
  EXPECT_FALSE(compare::is_decided({-10, -30, 5, -9}, {-25, -8, -20, 0}, gate));
  EXPECT_TRUE(compare::is_decided({-10, -11, -10, -9}, {-20, -21, -21, -19}, gate));
}

TEST(Judge, NeedsTheIntervalAsWellAsTheChange) {
  EXPECT_EQ(compare::judge(8, 2, 14, 5), Verdict::kRegressed);
  EXPECT_EQ(compare::judge(8, -2, 18, 5), Verdict::kInconclusive);
  EXPECT_EQ(compare::judge(3, 1, 6, 5), Verdict::kInconclusive);
  EXPECT_EQ(compare::judge(3, 2, 4, 5), Verdict::kUnchanged);
  EXPECT_EQ(compare::judge(-8, -18, 2, 5), Verdict::kUnchanged);
  EXPECT_EQ(compare::judge(-8, -14, -2, 5), Verdict::kImproved);
}

}  // namespace
}  // namespace hotwarp
