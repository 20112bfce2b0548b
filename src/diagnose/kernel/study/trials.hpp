#pragma once

#include "result/kernel_stats.hpp"

namespace hotwarp::diagnose {

// Puts what a replay measured in the place of the prediction for that fix. A launch configuration that proved faster
// becomes a flaw even if no rule saw it.
void take_trial(const Trial& trial, KernelStats& kernel);

}  // namespace hotwarp::diagnose
