// Holds the data of two PyTorch programs' first steps against each other.
#pragma once

#include "compare/results/ledger.hpp"
#include "model/runs/outputs.hpp"

namespace hotwarp::compare {

enum class DataShows {
  kNothing,
  kOtherSeeds,  // The two began with other weights.
  kUnsure,      // They differ, as dropout or other parameters may explain.
  kSameBits,
  kSameButForRounding,
};

DataShows judge_first_steps(const Outputs& baseline, const Outputs& candidate, std::optional<double> tolerance,
                            Ledger& ledger);

// The nudge with which the baseline must be rehearsed, for these two to be judged.
inline double nudge_for(const FirstSteps& a, const FirstSteps& b) { return std::max(a.rounding, b.rounding); }

}  // namespace hotwarp::compare
