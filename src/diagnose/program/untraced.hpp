// The schedule of a run as it would have gone with no tracer, against which every finding is priced.
#pragma once

#include "diagnose/program/run.hpp"
#include "diagnose/program/schedule.hpp"
#include "measure/loops/untraced_steps.hpp"

namespace hotwarp::diagnose {

// What is known of the tracer's cost. The first that is there counts.
struct TracingCost {
  std::optional<measure::UntracedSteps> detached = {};
  double ns_per_call = 0;  // By a second run.
};

struct Untraced {
  Schedule schedule;
  Outcome outcome;                          // Of its replay.
  std::optional<UntracedBasis> basis = {};  // None for another profiler's trace, whose cost is only guessed at.
  Nanos span_ns = 0;
};

// `timeline` has been squeezed to `scope`.
Untraced without_tracer(const View& timeline, const measure::Scope& scope, Caller caller, const TracingCost& cost);

}  // namespace hotwarp::diagnose
