// Pairs the steady steps of two runs, if a step of one stands for a step of the other.
#pragma once

#include <optional>

#include "result/comparison.hpp"

namespace hotwarp::compare {

struct SteadyPair {
  Period baseline, candidate;  // Each run's step, or a period around or within it.
  Steps steps;                 // How many of them each side's judged tables hold.
};

// Nothing if a run has no steady steps, or if the change may have cut the same work into other pieces.
std::optional<SteadyPair> pair_steady_steps(const Analysis& baseline, const Analysis& candidate);

// For the loops within the step, outermost first.
std::vector<LoopChange> inner_loop_changes(const Analysis& baseline, const Analysis& candidate,
                                           const SteadyPair& steps);

// `step_delta_ns` is zero unless the candidate's step was judged faster.
OneTimeChange one_time_change(const SteadyState& baseline, const SteadyState& candidate, double step_delta_ns);

}  // namespace hotwarp::compare
