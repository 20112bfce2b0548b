// The runs under Nsight Compute.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "capture/replays.hpp"

namespace hotwarp::capture {

// What to measure, and with which ncu.
struct CounterSetup {
  std::optional<std::string> ncu;
  Provenance how;
  std::set<std::string> earlier_kernels;
};

// Throws Error for a wrong --ncu-path or --like, so call it before anything is run.
CounterSetup set_up_counters(const CaptureOptions& options);

// Whatever keeps ncu from its work becomes a warning with the remedy, since the timeline still has an answer.
void collect_counters(Session& session, const CounterSetup& setup, TracedRun& first_run);
// Counters and accesses for that launch alone.
void study_replay(Session& session, const CounterSetup& setup, const PlayedLaunch& launch, const TracedRun& first_run);

extern const char* const kPermissionRemedy;

}  // namespace hotwarp::capture
