#pragma once

#include "diagnose/kernel/study/counter_index.hpp"
#include "result/analysis.hpp"

namespace hotwarp::pipeline {

// Warns of what limits the answer.
void add_caveats(const Profile& profile, const diagnose::CounterIndex& counters, Analysis& analysis);

}  // namespace hotwarp::pipeline
