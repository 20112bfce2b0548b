// The figures of loops, as they are reported.
#pragma once

#include <string>
#include <vector>

#include "measure/loops/loop.hpp"

namespace hotwarp::measure {

std::vector<double> times_of(const std::vector<Iteration>& iterations, Iteration::Kind kind);
Period period_of(std::string name, std::vector<double> times_ns);

// Of a usual iteration, from the middle of the run.
StepCounts count_in_iteration(const View& timeline, const std::vector<Iteration>& iterations);

// The loops that a reader would want to see. `numbers` receives the place of each of `tree` among them, or kNoIndex.
std::vector<LoopStats> list_loops(const std::vector<Loop>& tree, Index step, Index default_step,
                                  std::vector<Index>& numbers);

}  // namespace hotwarp::measure
