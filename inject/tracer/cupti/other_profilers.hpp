// CUPTI serves one tool at a time, and tells nobody that a second has asked. So the functions with which a profiler
// starts are led through the tracer, which can then make way before the request arrives.
#pragma once

namespace hotwarp::trace {

// From now on, `step_aside` runs before any such call that is not the tracer's. Call it with CUPTI loaded.
void watch_for_other_profilers(void (*step_aside)());

}  // namespace hotwarp::trace
