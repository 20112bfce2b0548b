// Converts between the units that programs print: many choose one to suit each value.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/runs/profile.hpp"

namespace hotwarp::compare {

// What a value in `from` is multiplied by to be in `to`. Nothing unless the two surely measure the same thing.
std::optional<double> unit_factor(std::string_view from, std::string_view to);

std::optional<std::vector<double>> values_in(std::string_view unit, const PrintedMetric& metric);

}  // namespace hotwarp::compare
