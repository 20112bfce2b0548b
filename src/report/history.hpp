// Figures for the tools that keep a benchmark's history and raise alerts: github-action-benchmark and Bencher.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/comparison.hpp"

namespace hotwarp::report {

// Only times, since one file of github-action-benchmark's has one direction that is better.
struct TrackedTime {
  std::string name;  // The same in every run.
  double ns = 0;
  std::optional<Bounds> interval_ns = {};
  std::string remark = {};
};

// Of a benchmark that was timed alone, and of a comparison's candidates.
std::vector<TrackedTime> tracked_times(const std::string& benchmark, const Analysis& run);
std::vector<TrackedTime> tracked_times(const std::string& benchmark, const Comparison& comparison);

inline bool is_history_format(const std::string& format) { return format == "github-benchmark" || format == "bencher"; }
std::string render_history(const std::vector<TrackedTime>& times, const std::string& format);

}  // namespace hotwarp::report
