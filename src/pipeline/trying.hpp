// What an analysis says of `hotwarp try`.
#pragma once

#include <string>
#include <vector>

#include "result/analysis.hpp"

namespace hotwarp::pipeline {

// Gives each finding that a switch answers the command that tries it, or what that measured if `paths` hold trials.
void add_trials(const std::vector<std::string>& paths, Analysis& analysis);

}  // namespace hotwarp::pipeline
