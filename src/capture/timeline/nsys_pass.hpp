#pragma once

#include "capture/timeline/timeline_pass.hpp"

namespace hotwarp::capture {

// Traces with Nsight Systems and exports the result. Throws Error if nsys is absent or its export fails.
TracedRun trace_with_nsys(Session& session);
// The same after our own tracer got nothing. Returns `first_run` if this pass is dropped.
TracedRun trace_again_with_nsys(Session& session, TracedRun first_run);

}  // namespace hotwarp::capture
