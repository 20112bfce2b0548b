// Times the steps that ran while the tracer was detached, from their untraced calls.
#pragma once

#include <optional>
#include <vector>

#include "measure/loops/loop.hpp"

namespace hotwarp::measure {

struct UntracedSteps {
  std::uint64_t steps = 0;
  double share = 1;  // Their median, over that of the traced steps around them.
  // The host waits for the GPU in nearly every step. Otherwise it may have run ahead, and the share is too low.
  bool keeps_pace = false;
};

// Nothing unless the untraced calls show a few steps like the steady ones among `iterations`.
std::optional<UntracedSteps> time_untraced_steps(const View& timeline, const std::vector<Iteration>& iterations);

}  // namespace hotwarp::measure
