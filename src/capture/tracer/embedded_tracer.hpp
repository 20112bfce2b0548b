#pragma once

#include <string_view>

namespace hotwarp::capture {

// The tracer's shared library, or nothing if hotwarp was built without the CUDA headers.
std::string_view embedded_tracer();

}  // namespace hotwarp::capture
