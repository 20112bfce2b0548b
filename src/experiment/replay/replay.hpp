// `hotwarp replay`: runs variants of a result's recorded kernels against the originals.
#pragma once

#include "experiment/replay/variants.hpp"
#include "result/replay.hpp"

namespace hotwarp::experiment {

// Throws Error if the result has none, naming the command that makes one.
store::Recording recording_of(const std::string& result);

Replay replay(const std::string& result, const ReplayOptions& options);

}  // namespace hotwarp::experiment
