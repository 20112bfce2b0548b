#pragma once

#include "result/analysis.hpp"

namespace hotwarp::diagnose {

// If nearly all kernels are both tiny and brief, so that no change to them or their launches can fill the GPU.
std::optional<Finding> find_small_problem(const ProcessReport& report, const Environment& environment);

}  // namespace hotwarp::diagnose
