// Turns the analyses of two or more runs into a comparison.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/results/results.hpp"
#include "result/comparison.hpp"

namespace hotwarp::compare {

struct Side {
  std::string label;
  Analysis analysis;
  Outputs outputs = {};
};

// The share of a run below which `analyze` sets a fix aside.
constexpr double kDefaultThresholdPct = 5;

struct CompareOptions {
  std::optional<double> gate_pct = {};
  std::vector<std::string> gate_kernels = {};  // Regular expressions.
  std::vector<std::string> gate_stages = {};   // Names or paths.
  std::vector<std::string> gate_metrics = {};  // Names, each with an optional ":higher" or ":lower" for what is better.
  std::vector<std::string> gate_counts = {};   // Of kStepCounts. They are held exactly, beside the other gates.
  bool force = false;                          // Give the figures even of runs that are not comparable.
  bool is_sequence = false;                    // Also compare each run with the one before.
  bool kernels_only = false;                   // Each side stands for the kernels that it lists, per launch.
  ResultOptions results = {};

  double threshold_pct() const { return gate_pct.value_or(kDefaultThresholdPct); }
  bool gates_whole_run() const { return gate_kernels.empty() && gate_stages.empty() && gate_metrics.empty(); }
  bool is_gated() const { return gate_pct || !gates_whole_run() || !gate_counts.empty(); }
};

// `sides` is the baseline and at least one candidate. Throws Error if a gate names something that neither side has.
Comparison compare(const std::vector<Side>& sides, const CompareOptions& options);

}  // namespace hotwarp::compare
