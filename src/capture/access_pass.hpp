// Runs the program once more, with its hot kernels patched to record what they touch.
#pragma once

#include <vector>

#include "capture/counter_plan.hpp"
#include "capture/session.hpp"
#include "capture/timeline_pass.hpp"

namespace hotwarp::capture {

// Whatever fails is a notice.
void collect_accesses(Session& session, const std::vector<ChosenLaunch>& launches, const TracedRun& first_run);

}  // namespace hotwarp::capture
