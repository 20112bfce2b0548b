// What tracing added to each API call, from a traced and an untraced run. Nothing where noise would drown it.
#pragma once

#include <optional>
#include <vector>

#include "model/runs/timeline.hpp"

namespace hotwarp::capture {

// From the range that holds the most calls, by how much longer its median instance took.
std::optional<double> tracing_cost_in_ranges(const std::vector<Timeline>& traced, const std::vector<Timeline>& plain);

// From how much longer the whole process took.
std::optional<double> tracing_cost_in_process(const std::vector<Timeline>& traced, Nanos extra_ns);

}  // namespace hotwarp::capture
