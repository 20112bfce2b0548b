// What hotwarp knows about Nsight Compute's metric names: their units, their older spellings and their stand-ins.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotwarp::inline model {

// The base unit that a metric's value is in: "ns", "byte", "byte/s", "Hz", "%", "sector", ... or "" for a plain number.
// Reports do not store units, so this reads the unit off the name.
std::string metric_unit(std::string_view name);

// Today's name for a metric that an older tool or another architecture spells differently; any other name as it is.
std::string_view current_metric_name(std::string_view name);

// Another way to get what a metric measures.
struct MetricEquivalent {
  std::string name;
  std::string percent_of = {};  // If set, the value is 100 * name / percent_of.
  std::string caveat = {};      // How it differs, if it does.
};

// What can stand in for a metric that a report lacks or that never existed, best first.
std::vector<MetricEquivalent> metric_equivalents(std::string_view name);

}  // namespace hotwarp::inline model
