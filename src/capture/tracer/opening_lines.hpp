// What a program prints before its first kernel, and the shapes of its kernels. Neither is a result of its work.
#pragma once

#include "base/system/process.hpp"
#include "model/runs/outputs.hpp"

namespace hotwarp::capture {

// Runs it under the tracer, in a private view, until just after that kernel. It adds nothing if it cannot.
void add_opening(ProcessSpec program, Outputs& outputs);

}  // namespace hotwarp::capture
