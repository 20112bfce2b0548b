// Of a run's loops, the one that the program's author would call a step.
#pragma once

#include <string>
#include <vector>

#include "measure/loops/loop.hpp"
#include "measure/time_set.hpp"

namespace hotwarp::measure {

struct StepChoice {
  Index loop = kNoIndex;
  // Why more of the run might show another loop to be the step. Empty if it is known to be.
  std::string doubt = {};
  bool is_unfinished = false;  // The trace ends inside the first step. `loop` is then the step's, if that is known.
  bool trains = false;
};

struct StepEvidence {
  const LaunchSequence& sequence;
  const CallSites& sites;
  TimeSet preparing;     // When the program seems to have been compiling or autotuning.
  std::string range;     // The one that the user asked for, if any.
  const TimeSet* clock;  // Its time.
};

// Where an optimiser updates only in some iterations of a loop, that adds a loop of whole updates to `tree`.
StepChoice choose_step(std::vector<Loop>& tree, const StepEvidence& evidence);

// Whether a range's or a variable's name says that it counts steps.
bool is_named_as_step(std::string_view name);

}  // namespace hotwarp::measure
