// The files that --output asks for.
#pragma once

#include <string>
#include <vector>

#include "result/analysis.hpp"
#include "result/comparison.hpp"
#include "store/report_files.hpp"

namespace hotwarp::cli {

// report.md, report.json, report.html, kernels.csv and the charts. Returns the names written.
std::vector<std::string> write_analysis_folder(const Analysis& analysis, const store::ReportPlace& place);

// trials.md, trials.html and the chart.
std::vector<std::string> write_trials_folder(const Trials& trials, const store::ReportPlace& place);
// comparison.md, comparison.json, comparison.html and the charts.
void write_comparison_folder(const Comparison& comparison, const store::ReportPlace& place);

// Before the work, so that a bad path costs no time. Which charts there will be is not known yet.
void check_analysis_folder(const store::ReportPlace& place);
void check_comparison_folder(const store::ReportPlace& place);

}  // namespace hotwarp::cli
