// What the judge of results found, in the reports of `try` and `compare`.
#pragma once

#include "report/analysis/analysis_report.hpp"
#include "result/results.hpp"

namespace hotwarp::report {

void add_results(const Results& results, Detail detail, Facts& facts);

}  // namespace hotwarp::report
