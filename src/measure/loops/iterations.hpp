// Times the iterations of a loop, and tells the steady ones from the others.
#pragma once

#include <vector>

#include "measure/loops/loop.hpp"
#include "measure/time_set.hpp"

namespace hotwarp::measure {

constexpr std::size_t kFewestToRecur = 3;

// Returns false for a range or a guess whose iterations are too unlike for a loop. Time outside `clock`, if there is
// one, does not count.
bool measure_iterations(const LaunchSequence& sequence, const TimeSet* clock, Loop& loop);

// Marks the steady iterations at the start that are still warming up, and the rare ones later that stall, as slow.
void mark_slow_iterations(std::vector<Iteration>& iterations);

}  // namespace hotwarp::measure
