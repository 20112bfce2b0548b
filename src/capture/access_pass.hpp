// Runs the program once more, with its hot kernels patched to record what they touch.
#pragma once

#include <vector>

#include "capture/counter_plan.hpp"
#include "capture/session.hpp"
#include "capture/timeline_pass.hpp"

namespace hotwarp::capture {

constexpr const char* kPatchingRemedy =
    "Install the CUDA toolkit or set CUDA_HOME, or `pip install nvidia-cuda-nvcc nvidia-cuda-sanitizer-api`.";

// A failure becomes a notice, since the other passes still have an answer.
void collect_accesses(Session& session, const std::vector<ChosenLaunch>& launches, const TracedRun& first_run);

}  // namespace hotwarp::capture
