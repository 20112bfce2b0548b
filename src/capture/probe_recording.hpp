#pragma once

#include <string_view>

#include "model/kernels/accesses.hpp"

namespace hotwarp::capture {

// Adds what the probe recorded to a launch whose kernel and shape are known. Throws Error if the bytes are too few.
void read_recording(std::string_view bytes, AccessedLaunch& launch);

}  // namespace hotwarp::capture
