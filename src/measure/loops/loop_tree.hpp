// The one tree of a run's loops, whatever shows them.
#pragma once

#include <vector>

#include "measure/loops/loop.hpp"
#include "measure/time_set.hpp"

namespace hotwarp::measure {

// Measures the loops, joins those that are one, and sorts them so that each comes after its parent.
std::vector<Loop> loop_tree(std::vector<Loop> loops, const LaunchSequence& sequence, const TimeSet* clock);

// The length of an iteration of `outer` over that of an iteration of `inner` within it, both in launches. It is 0
// unless most of `inner` lies within `outer`.
double enclosure(const Loop& outer, const Loop& inner);

// The iteration that holds a launch, or null.
const Iteration* iteration_holding(const Loop& loop, Index launch);

}  // namespace hotwarp::measure
