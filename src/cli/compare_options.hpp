// What `compare`, `run` and `try` have in common.
#pragma once

#include <string>

#include "cli/analysis_options.hpp"
#include "compare/compare.hpp"

namespace hotwarp::cli {

void add_result_options(Command& command, compare::ResultOptions& options);
// Throws Error before anything has run.
void check_result_options(const compare::ResultOptions& options);

// The gates, and the options above.
void add_gate_options(Command& command, compare::CompareOptions& options);

std::string render_comparison(const Comparison& comparison, const ReportOptions& options);

ExitStatus exit_status(const Comparison& comparison, const compare::CompareOptions& options);

}  // namespace hotwarp::cli
