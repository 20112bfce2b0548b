// One line of a table that Nsight Compute printed on a terminal.
#pragma once

#include <optional>
#include <string_view>

namespace hotwarp::import {

struct MetricRow {
  std::string_view label, unit, value;
};

// Nothing if `text` does not have the shape of a row. `chart` is as for metric_for_label.
std::optional<MetricRow> parse_metric_row(std::string_view text, std::string_view chart);

// The last of a summary's minimum, maximum and average.
std::string_view average_of(std::string_view values);

}  // namespace hotwarp::import
