// The labels under which Nsight Compute's details page and its GUI show metrics.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hotwarp::import {

// Whether `text` is spelled like a metric's own name rather than a label.
bool is_metric_name(std::string_view text);

// The metric behind a label, old or new. The unit tells the two "Memory Throughput"s apart, and the title of the chart
// that the row belongs to says what "FMA" is a share of.
std::optional<std::string> metric_for_label(std::string_view label, std::string_view unit = {},
                                            std::string_view chart = {});

// These two stand for a share of active cycles up to 2025.2, and of elapsed cycles since. Their names lack that ending.
constexpr std::string_view kIssueSlotsBusy = "sm__inst_issued.avg.pct_of_peak_sustained_";
constexpr std::string_view kSmBusy = "sm__instruction_throughput.avg.pct_of_peak_sustained_";

// The share of its peak that a pipe such as "FP64" reached, in cycles or else in instructions. `basis` is "active" or
// "elapsed".
std::optional<std::string> pipe_metric(std::string_view pipe, bool in_cycles, std::string_view basis);
std::string stall_metric(std::string_view reason);

}  // namespace hotwarp::import
