// Times kernels with CUPTI, as the trace did. Events would add some microseconds.
#pragma once

#include <cstdint>
#include <vector>

namespace hotwarp::recording {

void start_stopwatch();
// Of the kernels that have ended since.
std::vector<std::uint64_t> stop_stopwatch();

}  // namespace hotwarp::recording
