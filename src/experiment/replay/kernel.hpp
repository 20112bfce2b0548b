// Checks and times the variants of one kernel, on each of its recorded launches.
#pragma once

#include "experiment/player/kernel_variant.hpp"
#include "experiment/player/player.hpp"
#include "result/replay.hpp"
#include "store/recordings.hpp"

namespace hotwarp::experiment {

// It notes in `kernel` what need not be found out again.
ReplayedKernel replay_kernel(const store::Recording& recording, store::RecordedKernel& kernel,
                             const std::vector<KernelVariant>& variants, std::optional<double> tolerance_pct,
                             Player& player);

}  // namespace hotwarp::experiment
