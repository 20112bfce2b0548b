// Divides each frame's time among the main stages.
#pragma once

#include <string>
#include <vector>

#include "measure/loops/loop.hpp"
#include "measure/scope.hpp"
#include "measure/stage_tree.hpp"
#include "model/runs/view.hpp"
#include "model/summary.hpp"
#include "result/analysis.hpp"

namespace hotwarp::measure {

// One for each clock that has any time, and none without at least two frames. A timeline's frame is its heaviest
// repeated stage.
std::vector<FrameTimes> frame_times(const View& timeline, const StageTree& tree, const Scope& scope,
                                    const std::vector<StageStats>& stages);
std::vector<FrameTimes> frame_times(const StageTimers& timers, const std::vector<StageStats>& stages);

// Each iteration of the loop, with the GPU's part of it.
FrameTimes step_times(const std::vector<Iteration>& iterations);

}  // namespace hotwarp::measure
