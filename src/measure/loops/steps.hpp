// Finds a program's loops and its steady steps. It is linear in the trace. docs/profiling.md explains it.
#pragma once

#include <optional>
#include <vector>

#include "measure/loops/untraced_steps.hpp"
#include "measure/screening.hpp"
#include "measure/sites/memory.hpp"
#include "measure/stage_tree.hpp"
#include "result/analysis.hpp"

namespace hotwarp::measure {

struct FoundSteps {
  SteadyState state;   // Its tables are still empty.
  TimeSet host, span;  // When the steady steps were launched, and when they ran.
  Interval typical;
  FrameTimes chart;
  std::optional<UntracedSteps> untraced = {};
};

struct TimedIteration {
  Interval host, when;  // When it was launched, and when it ran.
  bool is_steady;
};

struct FoundLoops {
  std::vector<LoopStats> loops;
  std::optional<FoundSteps> steps;
  std::string awaited = "a loop";  // What would show which loop is the step. Empty if that is known.
  bool ends_in_first_step = false;
  std::vector<std::vector<TimedIteration>> iterations = {};  // Of each loop, if they were asked for.
  std::vector<IterationStarts> iteration_starts = {};        // Only if the timeline has a history of memory.
};

// What the user chose, if anything.
struct StepRequest {
  std::string range, step_at;
  bool keeps_iterations = false;
};

FoundLoops find_loops(const Screened& run, const StageTree& stages, const StepRequest& request);

// The frames of the program's own timers. It has no tables.
void add_timed_frames(const std::vector<Nanos>& frame_ns, ProcessReport& report);

}  // namespace hotwarp::measure
