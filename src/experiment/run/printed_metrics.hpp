#pragma once

#include <map>
#include <set>
#include <string>

#include "model/runs/profile.hpp"

namespace hotwarp::experiment {

// The lines of a file that have the form `name: 12.5 unit` or `name = 12.5`. Of two with one name, the later counts.
// Only so many names are kept, but those in `wanted` always are.
std::map<std::string, PrintedMetric> find_printed_metrics(const std::string& path, const std::set<std::string>& wanted);

}  // namespace hotwarp::experiment
