// How sure a difference between two programs is, from the variation between their processes.
// Samples are averaged as logarithms because timing noise is proportional, unless one of them is not positive.
#pragma once

#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "result/comparison.hpp"

namespace hotwarp::compare {

using Samples = std::vector<double>;

// A mean that outliers do not move. `samples` must not be empty.
double typical_value(const Samples& samples);
// Where the true typical value lies. Nothing for a single sample.
std::optional<Bounds> typical_interval(const Samples& samples);

struct ChangeEstimate {
  double baseline = 0, candidate = 0;  // Typical values.
  double low_pct = 0, high_pct = 0;    // The confidence interval of the change.

  double change_pct() const { return 100 * (candidate - baseline) / std::abs(baseline); }
};

// Nothing if a side has fewer than two samples, or the baseline is zero. `paired` says that samples with one
// index were taken back to back, so that drift cancels.
std::optional<ChangeEstimate> estimate_change(const Samples& baseline, const Samples& candidate, bool paired,
                                              double confidence = kConfidence);

// For percentages in which more is worse. A change counts if it passes the threshold and its interval excludes zero;
// "unchanged" means that the interval rules out a regression past the threshold.
Verdict judge(double change_pct, double low_pct, double high_pct, double threshold_pct);

// Trimming would hide a slowdown that strikes only now and then. This takes the verdict on the trimmed samples, and
// makes it regressed or inconclusive where the candidate alone has outliers that would change it.
Verdict heed_outliers(Verdict verdict, const Samples& baseline, const Samples& candidate, double threshold_pct,
                      bool higher_is_better = false);

struct Question {
  double threshold_pct;
  bool is_gate = false;  // To pass one takes enough pairs for an occasional slowdown to show.
  bool higher_is_better = false;
};

// Whether more pairs are unlikely to change the verdict. Safe to ask after every pair.
bool is_decided(const Samples& baseline, const Samples& candidate, const Question& question);

// Whether one program's typical value is known to within 2%.
bool is_precise(const Samples& samples);

// The order within pairs goes AB, BA, AB..., so that neither side always runs on the warmer machine.
constexpr bool baseline_goes_first(std::size_t pair) { return pair % 2 == 0; }

}  // namespace hotwarp::compare
