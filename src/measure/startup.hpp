// Time that a process spends once, however long it runs.
#pragma once

#include "measure/time_set.hpp"

namespace hotwarp::measure {

// Initialising CUDA and the profiler, and loading or compiling code.
TimeSet loading_times(const View& timeline);

// What comes before the first GPU work, and allocations and frees that are not part of a loop.
TimeSet setup_times(const View& timeline, Interval whole);

// The pauses between calls before the first kernel that does more than fill memory.
TimeSet input_setup_times(const View& timeline);

}  // namespace hotwarp::measure
