// The code of the kernels that are to be recorded. CUPTI shows a module's as it is loaded, and again within each
// launch.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "inject/tracer/cupti/cupti_library.hpp"

namespace hotwarp::trace {

using Cubin = std::shared_ptr<const std::string>;

bool defines(std::string_view cubin, const std::string& symbol);

// With no handle while it is being loaded.
void keep_cubin(std::string_view cubin, CUmodule module);
// The handle of what this thread has just loaded. Triton gives one name to all versions of a kernel.
void note_module(CUmodule module);
void forget_modules();

// Null if it was not kept.
Cubin find_cubin(CUmodule module, const std::string& symbol);

// The symbols of its __device__ and __constant__ variables.
std::vector<std::string> variables_of(std::string_view cubin);

}  // namespace hotwarp::trace
