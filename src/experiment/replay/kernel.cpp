#include "experiment/replay/kernel.hpp"

#include <algorithm>
#include <set>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "compare/statistics.hpp"
#include "experiment/player/launch.hpp"
#include "experiment/rounds.hpp"
#include "experiment/try/record.hpp"

namespace hotwarp::experiment {
namespace {

constexpr double kThresholdPct = 2;                  // A kernel by itself repeats to well within this.
constexpr double kFaster = 1 - kThresholdPct / 200;  // On one launch at least, of a variant that is faster over all.

// Sample i of the kernel is the weighted sum of sample i of its launches, as far as all have one.
void add_samples(const std::vector<double>& samples, double weight, bool is_first, std::vector<double>& sums) {
  sums.resize(is_first ? samples.size() : std::min(sums.size(), samples.size()));
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += weight * samples[i];
}

// The worst of its launches stands for it, but one that writes nothing takes nothing from what another showed.
void add_results(Results results, bool is_first, Results& all) {
  using enum Results::Outcome;
  if (is_first || (all.outcome != kDiffer && results.outcome == kDiffer) ||
      (all.outcome == kUnchecked && all.ignored.empty()) || (all.outcome == kAgree && !results.ignored.empty()))
    all = std::move(results);
}

class KernelTrials {
 public:
  KernelTrials(const std::vector<KernelVariant>& variants, std::optional<double> tolerance_pct, ReplayedKernel& kernel)
      : variants_(variants), kernel_(kernel) {
    if (tolerance_pct) tolerance_ = *tolerance_pct / 100;
    for (const KernelVariant& one : variants) {
      Trial& trial = kernel.variants.emplace_back(Trial{.name = one.name, .title = one.name, .knobs = one.macros});
      if (!one.error.empty()) trial.outcome = Trial::Outcome::kBuildFailed, trial.reason = one.error;
    }
  }

  void run_on(ReplayedLaunch& launch, const store::RecordedLaunch& facts, Checking checking) {
    const double weight = facts.weight;
    const bool is_first = kernel_.launches == 0;
    launch.prove();
    launch.choose_lead_up();
    std::vector<std::size_t> slots{ReplayedLaunch::kOriginal};
    for (std::size_t side = 1; side <= variants_.size(); ++side) {
      slots.push_back(is_out(side) ? 0 : launch.add(variants_[side - 1]));
      if (!launch.keeps_shape(variants_[side - 1])) reshaped_.insert(side);
    }
    // Beyond a few rounds, more are taken only of a short kernel.
    constexpr double kBudgetS = 0.05;
    std::vector<std::vector<double>> samples(slots.size());
    Rounds rounds{.sides = slots.size(), .budget_s = kBudgetS * static_cast<double>(slots.size())};
    rounds.run = [&](std::size_t side, std::size_t /*round*/) {
      attempt(side, [&] { samples[side].push_back(launch.time_ns(slots[side])); });
    };
    const auto baseline_of = [&](std::size_t side) {
      return std::vector(samples[0].begin(), samples[0].begin() + std::ssize(samples[side]));
    };
    rounds.is_decided = [&](std::size_t side) {
      return side == 0 || compare::is_decided(baseline_of(side), samples[side], {kThresholdPct});
    };
    rounds.has_dropped_out = [&](std::size_t side) { return is_out(side); };
    run_rounds(rounds);
    if (samples[0].empty()) samples[0].push_back(launch.time_ns(ReplayedLaunch::kOriginal));
    kernel_.baseline_ns = kernel_.baseline_ns.value_or(0) + weight * compare::typical_value(samples[0]);
    for (std::size_t side = 1; side < slots.size(); ++side) {
      if (is_out(side)) continue;
      if (checking == Checking::kAll ||
          compare::typical_value(samples[side]) < kFaster * compare::typical_value(samples[0])) {
        launch.prepare_checks();
        attempt(side, [&] { add_results(launch.check(slots[side], tolerance_), is_first, trial(side).results); });
      }
      if (is_out(side)) continue;
      add_samples(baseline_of(side), weight, is_first, trial(side).baseline_samples_ns);
      add_samples(samples[side], weight, is_first, trial(side).samples_ns);
    }
    ++kernel_.launches;
    weights_ += weight;
    kernel_.program_ns = kernel_.program_ns.value_or(0) + weight * facts.program_ns;
  }

  void judge() {
    kernel_.is_faithful = true;
    kernel_.program_ns = ratio(kernel_.program_ns.value_or(0), weights_);
    kernel_.baseline_ns = ratio(kernel_.baseline_ns.value_or(0), weights_);
    for (std::size_t side = 1; side <= variants_.size(); ++side) {
      Trial& one = trial(side);
      const KernelVariant& variant = variants_[side - 1];
      if (is_out(side)) continue;
      for (std::vector<double>* samples : {&one.baseline_samples_ns, &one.samples_ns}) {
        for (double& sample : *samples) sample /= weights_;
      }
      judge_time(kThresholdPct, one);
      if (one.results.outcome == Results::Outcome::kDiffer) {
        one.outcome = Trial::Outcome::kDifferentResults;
      } else if (variant.is_as_recorded && !variant.has_other_data && !reshaped_.contains(side)) {
        one.outcome = Trial::Outcome::kNoEffect;
        one.reason = strf("its machine code is as it was{}",
                          variant.macros.empty() || variant.threads
                              ? ""
                              : "; a #define in the source overrides --set unless it is inside #ifndef");
      }
    }
  }

 private:
  Trial& trial(std::size_t side) { return kernel_.variants[side - 1]; }
  bool is_out(std::size_t side) { return side > 0 && trial(side).outcome != Trial::Outcome::kNotTried; }

  // A variant's failure is its row, and the original's is the kernel's.
  template <class Action>
  void attempt(std::size_t side, Action action) {
    if (side == 0) return action();
    try {
      if (!is_out(side)) action();
    } catch (const PlayerFailure& failure) {
      trial(side).outcome = failure.is_hang ? Trial::Outcome::kTimedOut : Trial::Outcome::kCrashed;
      trial(side).reason = failure.why, trial(side).results = {};
    }
  }

  const std::vector<KernelVariant>& variants_;
  ReplayedKernel& kernel_;
  std::optional<double> tolerance_;
  std::set<std::size_t> reshaped_;  // Sides with another grid or block.
  double weights_ = 0;
};

}  // namespace

ReplayedKernel replay_kernel(const store::Recording& recording, store::RecordedKernel& kernel,
                             const std::vector<KernelVariant>& variants, std::optional<double> tolerance_pct,
                             Checking checking, Player& player) {
  if (kernel.launches.empty()) return {kernel.name, false, "it was not recorded, since " + kernel.why_not};
  const KernelSource source = source_of(recording, kernel);
  ReplayedKernel replayed{kernel.name};
  KernelTrials trials(variants, tolerance_pct, replayed);
  for (store::RecordedLaunch& one : kernel.launches) {
    try {
      ReplayedLaunch launch(player, recording.folder_of(one), one, source);
      trials.run_on(launch, one, checking);
    } catch (const PlayerFailure& failure) {
      // That it was recorded in part says nothing against the kernel's other launches.
      if (failure.why != kReachesFurther || (&one == &kernel.launches.back() && replayed.launches == 0))
        return {kernel.name, false, failure.why, kernel.launches.size(), kernel.launches.front().program_ns};
    }
  }
  trials.judge();
  return replayed;
}

}  // namespace hotwarp::experiment
