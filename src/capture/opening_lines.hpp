// What a program prints before its first kernel, which is no result of its work on the GPU.
#pragma once

#include <optional>

#include "base/process.hpp"
#include "model/outputs.hpp"

namespace hotwarp::capture {

// Runs it under the tracer, in a private view, as far as that kernel. Nothing if it cannot, or if none comes.
std::optional<RunOutputs> opening_lines(ProcessSpec program);

}  // namespace hotwarp::capture
