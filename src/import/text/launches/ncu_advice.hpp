#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hotwarp::import {

// The details page gives some counters only inside the advice of its rules. These are the ones that `advice` states
// beyond doubt, by their metric names. Its lines must be joined by single spaces.
std::vector<std::pair<std::string, double>> metrics_in_advice(std::string_view advice);

}  // namespace hotwarp::import
