// Takes counters from a kernel on its replay, so that the next finding needs no run of the program.
#pragma once

#include "experiment/player/kernel_variant.hpp"
#include "result/replay.hpp"

namespace hotwarp::experiment {

// Of the best of its variants that has the same outputs, or of the original if it has no variants.
void diagnose_replay(const std::string& result, const std::string& launch, const std::vector<KernelVariant>& variants,
                     ReplayedKernel& kernel, Notices& notices);

}  // namespace hotwarp::experiment
