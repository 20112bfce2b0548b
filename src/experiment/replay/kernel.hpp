// Checks and times the variants of one kernel, on each of its recorded launches.
#pragma once

#include "experiment/player/kernel_variant.hpp"
#include "experiment/player/player.hpp"
#include "result/replay.hpp"
#include "store/recordings.hpp"

namespace hotwarp::experiment {

// Finding a launch's outputs takes a run for each array, which is wasted on advice that will not be given.
enum class Checking { kAll, kFaster };

// It notes in `kernel` what need not be found out again.
ReplayedKernel replay_kernel(const store::Recording& recording, store::RecordedKernel& kernel,
                             const std::vector<KernelVariant>& variants, std::optional<double> tolerance_pct,
                             Checking checking, Player& player);

}  // namespace hotwarp::experiment
