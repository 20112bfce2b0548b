// A rule words its fix for CUDA C++ and for PyTorch. This has the words for the other ways to drive a GPU.
#pragma once

#include <string_view>

#include "model/environment.hpp"
#include "result/analysis.hpp"

namespace hotwarp::diagnose {

// What the user writes, which decides what they can change.
enum class Caller { kNative, kOpenAcc, kPyTorch, kJax, kCuPy, kNumba, kOtherFramework };
constexpr bool is_framework(Caller caller) { return caller > Caller::kOpenAcc; }

Caller find_caller(const ProcessReport& report, const Environment& environment);
// Native, unless its name tells.
Caller language_of_kernel(std::string_view kernel_name);

// Leaves an action that has no other words as it is.
void reword(Advice& advice, Caller caller);

}  // namespace hotwarp::diagnose
