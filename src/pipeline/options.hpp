#pragma once

#include <string>

#include "result/finding.hpp"

namespace hotwarp::pipeline {

struct AnalyzeOptions {
  std::string range = {};          // A range's name.
  std::string step_at = {};        // The place or the name of the loop that is to be the step.
  std::string kernel = {};         // A regular expression.
  double min_share_pct = 5;        // A smaller saving is set aside.
  std::string source_folder = {};  // Where to look for kernels' definitions.
  bool keep_view = false;          // Also make what only the page shows: the timeline, and whole SASS.
  bool whole_run = false;          // Look for no steps.
  std::vector<KernelScales> what_ifs = {};
};

}  // namespace hotwarp::pipeline
