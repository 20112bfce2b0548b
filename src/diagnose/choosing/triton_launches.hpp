// What the launch of a Triton kernel shows without counters. Triton chooses registers and layouts itself, so a user has
// only the sizes of blocks, `num_warps` and `num_stages` to turn.
#pragma once

#include "model/environment.hpp"
#include "result/kernel_stats.hpp"

namespace hotwarp::diagnose {

// A hypothesis, with no saving.
Advice advise_on_triton(const KernelStats& kernel, const Environment& environment);

}  // namespace hotwarp::diagnose
