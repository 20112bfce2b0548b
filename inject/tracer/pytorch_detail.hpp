// Shapes and memory cost a PyTorch program too much to trace throughout. They are taken from a few steps, which are
// left out of the timing. pytorch_detail.py does the work, on the interpreter's main thread.
#pragma once

#include <cstdint>

namespace hotwarp::trace {

// From this process's next launch, for about this many. It does nothing in any other program.
void begin_detail(std::uint32_t launches);
// A replay runs no operator, so they are described as the graph is captured.
void begin_detail_of_graph();
void count_launch_for_detail();
// The next moment may be a safe one to begin or end at.
void remind_of_detail();
// Call it again and again, since it waits for a safe moment.
void end_detail();

}  // namespace hotwarp::trace
