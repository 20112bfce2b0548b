// The one judge of results, for `try`, `run` and `compare`; buffers.hpp is its part for `replay`. docs/guide-ci.md
// explains it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/runs/outputs.hpp"
#include "result/analysis.hpp"
#include "result/results.hpp"

namespace hotwarp::compare {

struct ResultOptions {
  std::optional<double> tolerance_pct = {};  // The user's.
  double precision_pct = 0;                  // What the change is known to give up, as fast math does.
  std::vector<std::string> ignored = {};     // Regular expressions, for lines and for paths.
  bool may_differ = false;
};

// Every run of the candidate is held against the baseline's, which also show what varies by itself.
Results judge_results(const Outputs& baseline, const Outputs& candidate, const ResultOptions& options);

// How far results may move because the candidate multiplies matrices in a coarser type, as its kernels show.
double precision_given_up_pct(const Analysis& baseline, const Analysis& candidate);

// Where the user's own check decides.
Results results_by_check(bool passes);

// Keeps the first few runs, and after that only one that is unlike them.
void keep_run(RunOutputs run, Outputs& outputs);

}  // namespace hotwarp::compare
