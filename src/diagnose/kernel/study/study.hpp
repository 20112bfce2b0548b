#pragma once

#include <vector>

#include "diagnose/kernel/counters.hpp"

namespace hotwarp::diagnose {

CounterStudy study_launch(const Counters& counters);

// For a launch whose counters are missing or basic. Only the flaws and the ceiling are taken from the estimate.
void add_estimated_flaws(const AccessedLaunch& accesses, const Device& device, CounterStudy& study);

// All that a study and its rules read, some more than once. `--set full` holds it too, and takes about twice the
// passes.
std::vector<Counter> counters_to_collect();

struct WeightedStudy {
  const CounterStudy* study;
  double weight;  // The time that it stands for.
};

// Figures and savings become weighted means; words come from the launch that matters most.
CounterStudy combine_studies(const std::vector<WeightedStudy>& parts);

}  // namespace hotwarp::diagnose
