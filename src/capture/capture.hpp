// From a program to a result folder.
#pragma once

#include "capture/counter_pass.hpp"
#include "capture/timeline/session.hpp"

namespace hotwarp::capture {

// Checks all that can be checked before the program runs, and throws Error for what is wrong.
CounterSetup prepare_capture(const CaptureOptions& options);

// Runs the program under each tool in turn. Throws Error if that leaves nothing to report. Returns a failure that
// leaves a report worth reading: a run that was cut short, or a program that failed with the sanitizer's log to say
// why.
std::optional<Error> capture_program(Session& session, const CounterSetup& setup);

// Traces a window of the dormant job in the options. Throws Error if that leaves nothing to report.
void capture_job(Session& session, bool has_counters);

}  // namespace hotwarp::capture
