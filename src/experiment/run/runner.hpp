// Times fresh processes, one program alone or two in turn.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "experiment/run/benchmark.hpp"
#include "experiment/run/provenance.hpp"
#include "import/timers/frames.hpp"
#include "model/runs/outputs.hpp"

namespace hotwarp::experiment {

struct Measurement {
  Benchmark benchmark;
  BuildFacts build = {};
  FileSnapshot before = {}, after = {};
  std::vector<double> wall_ns = {};
  std::map<std::string, PrintedMetric> printed = {};  // Those that every process printed, in the first one's unit.
  std::optional<import::TimerRecording> timers = {};  // From a process of their own.
  Outputs outputs = {};
  Environment environment = {};
  Notices notices = {};
};

struct SamplingPlan {
  std::size_t warm_up_runs = 1;
  std::optional<std::size_t> repeat = {};
  double budget_s = 60;  // Without `repeat`, sampling ends once it is spent or `is_enough` says so.
  std::function<bool(const std::vector<Measurement>&)> is_enough = {};
  bool in_place = false;
  bool allow_debug = false;
  bool time_stages = true;
  // Stages are timed in one process a side, unless these are to be judged: they are then sampled like the wall time.
  std::vector<std::string> gated_stages = {};
  std::set<std::string> gated_metrics = {};
  double threshold_pct = 0;
};

// `benchmarks` is one program, or a baseline and a candidate. Throws Error if a process or its check fails. After
// Ctrl-C it returns the rounds so far, with a `program_failure`.
std::vector<Measurement> measure(const std::vector<Benchmark>& benchmarks, const SamplingPlan& plan);

}  // namespace hotwarp::experiment
