// What a process was doing when it was not stepping.
#pragma once

#include <vector>

#include "measure/time_set.hpp"
#include "model/stage_name.hpp"
#include "result/steady_state.hpp"

namespace hotwarp::measure {

class OneTimeCosts {
 public:
  // `kinds` says what each name of a range stands for.
  OneTimeCosts(const View& timeline, const std::vector<LibraryRange>& kinds);

  // When it was compiling, or timing candidates.
  TimeSet preparing() const { return tuning_ + compiling_; }
  // The time before the first steady step, by kind, longest first.
  std::vector<OneTimeCost> divide(Interval warm_up, Nanos step_ns) const;
  // Of a stall between steady steps.
  CostKind kind_of(Interval stall) const;

 private:
  TimeSet context_, loading_, compiling_, tuning_;
};

// When the host seems to have been compiling: its long pauses that end in loading a module.
TimeSet compiling_times(const View& timeline);

}  // namespace hotwarp::measure
