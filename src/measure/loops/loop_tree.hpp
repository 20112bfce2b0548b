// The one tree of a run's loops, whatever shows them.
#pragma once

#include <vector>

#include "measure/loops/loop.hpp"
#include "measure/time_set.hpp"

namespace hotwarp::measure {

// Measures the loops, joins those that are one, and sorts them so that each comes after its parent.
std::vector<Loop> loop_tree(std::vector<Loop> loops, const LaunchSequence& sequence, const TimeSet* clock);

// How many times as long as the iterations of `inner` those of `outer` are around them, or 0 if most lie outside it.
double enclosure(const Loop& outer, const Loop& inner);

// The iteration that holds a launch, or null.
const Iteration* iteration_holding(const Loop& loop, Index launch);

}  // namespace hotwarp::measure
