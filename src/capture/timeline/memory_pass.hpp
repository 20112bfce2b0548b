// A program that ran out of memory runs again, with a record of every allocation from its start.
#pragma once

#include "capture/timeline/timeline_pass.hpp"

namespace hotwarp::capture {

// By what it printed last, in the words of CUDA, PyTorch, JAX, CuPy or Thrust.
bool ran_out_of_memory(const ProcessResult& result);

// Returns whether it failed so again. Its traces then replace the first run's. Only PyTorch keeps such a record.
bool trace_memory(Session& session, const TracedRun& first_run);

}  // namespace hotwarp::capture
