#pragma once

#include "report/document/document.hpp"
#include "result/metric_table.hpp"

namespace hotwarp::report {

// For people: one table if it fits `width`, else one for each row.
Document metric_document(const MetricTable& table, std::size_t width);
// For programs: every digit, and a column for each metric.
Table metric_data_table(const MetricTable& table);
// The metrics' names and units alone.
Table metric_name_table(const MetricTable& table);

// hotwarp.metrics/1
std::string metric_json(const MetricTable& table);

}  // namespace hotwarp::report
