// What the whole run took on each side, per step where the numbers of steps differ.
#pragma once

#include <optional>
#include <vector>

#include "compare/compare.hpp"
#include "compare/pairing/kernel_matching.hpp"
#include "compare/pairing/steady_steps.hpp"
#include "compare/statistics.hpp"

namespace hotwarp::compare {

// The two runs, and what every part of their comparison needs to know.
struct Pairing {
  const Analysis &baseline, &candidate;
  const CompareOptions& options;
  std::vector<KernelPair> kernels = {};
  TimeBasis basis = TimeBasis::kKernelSum, candidate_basis = TimeBasis::kKernelSum;
  std::optional<Steps> steps = {};  // Set if they are steady, or differ.
  std::optional<SteadyPair> steady = {};
  bool is_interleaved = false;

  // Totals of the two runs, as they are compared.
  template <class Number>
  Change per_step(std::optional<Number> before, std::optional<Number> after, bool absent_is_zero = false) const {
    Change change{.absent_is_zero = absent_is_zero};
    if (before) change.baseline = static_cast<double>(*before) / (steps ? steps->baseline : 1);
    if (after) change.candidate = static_cast<double>(*after) / (steps ? steps->candidate : 1);
    return change;
  }
};

// With `steady`, the analyses are as judged.
Pairing pair_runs(const Analysis& baseline, const Analysis& candidate, const std::optional<SteadyPair>& steady,
                  const CompareOptions& options);

// Fills in the value, interval and verdict from one sample for each process. A side may have none.
Judgement judge_samples(Judgement subject, const Samples& baseline, const Samples& candidate, const Pairing& runs);
// The same for one figure a side, which only the threshold can judge.
Judgement judge_change(Judgement subject, const Change& value, const Pairing& runs);

Judgement judge_end_to_end(const Pairing& runs);
// The other kinds of step that both sides name alike, where they have become slower.
std::vector<Judgement> regressed_kinds(const Pairing& runs);

}  // namespace hotwarp::compare
