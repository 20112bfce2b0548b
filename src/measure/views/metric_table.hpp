// Chooses counters of a profile and sets them out as a table.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/runs/profile.hpp"
#include "result/metric_table.hpp"

namespace hotwarp::measure {

struct MetricQuery {
  std::vector<std::string> metrics = {};  // Names, labels, or "regex:" and an expression. None means all.
  std::string kernel = {};                // A regular expression.
  std::string range = {};                 // An NVTX range's name.
  bool per_kernel = false;                // One row for each kernel and shape, rather than for each launch.
};

// A profile without counters still gives its kernels' durations and launch settings.
// Throws Error if no launch is selected, or none of the metrics asked for is there.
MetricTable tabulate_metrics(const Profile& profile, const MetricQuery& query);

}  // namespace hotwarp::measure
