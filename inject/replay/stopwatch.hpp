// Times kernels with CUPTI, as the trace did. Events would add some microseconds.
#pragma once

#include <cstdint>
#include <vector>

namespace hotwarp::recording {

// Not while another tool watches the player.
bool is_stopwatch_welcome();
void start_stopwatch();
// Of the kernels that have ended since, or of the graphs from their first work to their last.
std::vector<std::uint64_t> stop_stopwatch();

}  // namespace hotwarp::recording
