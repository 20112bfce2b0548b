// Breaks a run's change down into the bars of a waterfall chart.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/comparison.hpp"

namespace hotwarp::compare {

// By kernel, kind of transfer and idle time. Nothing without an end-to-end time or anything to break it into.
std::optional<Waterfall> waterfall_by_work(const RunComparison& run);

// By stage, each less its children so that no time counts twice.
std::optional<Waterfall> waterfall_by_stage(const RunComparison& run);

}  // namespace hotwarp::compare
