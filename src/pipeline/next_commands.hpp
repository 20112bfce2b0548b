// The commands that a report offers.
#pragma once

#include <string>

#include "result/analysis.hpp"

namespace hotwarp::pipeline {

// Says which capture would improve the answer, and how to check each finding.
void add_next_commands(Analysis& analysis);

// Parts of such commands: the profiled program or a placeholder, and the flags that chose the part to judge.
std::string program_of(const Analysis& analysis);
std::string range_flag(const Analysis& analysis);

}  // namespace hotwarp::pipeline
