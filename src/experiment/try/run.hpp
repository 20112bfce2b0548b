// One fresh process of one variant.
#pragma once

#include <optional>

#include "capture/timeline/session.hpp"
#include "experiment/hook.hpp"
#include "experiment/try/variant.hpp"

namespace hotwarp::experiment {

struct Run {
  ProcessResult result;
  RunOutputs outputs = {};
  SwitchNotes notes = {};
  std::optional<Analysis> analysis = {};    // Unless it failed, or gave the GPU nothing.
  std::optional<ProcessResult> check = {};  // Of --check.
};

struct RunPlan {
  const Variant& variant;
  std::shared_ptr<const FileChanges> build;
  double timeout_s;
  bool is_for_results = false;  // It runs to its end, and is not timed.
};

// `profiled` is the session of the program as it is, which `baseline` analyses.
Run run_variant(const RunPlan& plan, const TryOptions& options, const capture::Session& profiled,
                const Analysis& baseline);

// Whether the program did its work, but less of that was traced than in `baseline`.
bool has_lost_its_trace(const Run& run, const Analysis& baseline);

// The time of the step that corresponds to the baseline's, or of the whole run if the baseline has no steps. The
// tracer's cost is taken out.
std::optional<double> comparable_ns(const Analysis& baseline, const Analysis& run);

// What the run spent before its steady steps, apart from steps.
double warm_up_cost_ns(const Analysis& run);

}  // namespace hotwarp::experiment
