// The code that the program has loaded. The driver shows it only then, long before a kernel is known to be hot.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "inject/tracer/cupti_library.hpp"

namespace hotwarp::trace {

using Cubin = std::shared_ptr<const std::string>;

bool defines(std::string_view cubin, const std::string& symbol);

// All but those that are `wanted` share a budget, from which the largest go first, since those are libraries'.
void keep_cubin(std::string_view cubin, bool is_wanted);
// The handle of what this thread has just loaded. Triton gives one name to all versions of a kernel.
void note_module(CUmodule module);

// Null if it was not kept.
Cubin find_cubin(CUmodule module, const std::string& symbol);

// The symbols of its __device__ and __constant__ variables.
std::vector<std::string> variables_of(std::string_view cubin);

}  // namespace hotwarp::trace
