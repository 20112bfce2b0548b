// A rule words its fix for CUDA C++ and for PyTorch. This has the words for the other ways to drive a GPU.
#pragma once

#include "model/environment.hpp"
#include "result/analysis.hpp"

namespace hotwarp::diagnose {

Caller find_caller(const ProcessReport& report, const Environment& environment);

// Leaves an action that has no other words as it is.
void reword(Advice& advice, Caller caller);

}  // namespace hotwarp::diagnose
