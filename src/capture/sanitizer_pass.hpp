// compute-sanitizer's memcheck. Each returns whether there is a log to read.
#pragma once

#include "capture/replays.hpp"

namespace hotwarp::capture {

// A replay holds a few launches, and its allocations end on pages, so the whole program is checked where it may run
// again to its end.
bool sanitize(Session& session, const TracedRun& traced);
bool sanitize_replay(Session& session, const std::vector<PlayedLaunch>& launches, const TracedRun& traced);

}  // namespace hotwarp::capture
