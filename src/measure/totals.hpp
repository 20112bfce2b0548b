#pragma once

#include "measure/scope.hpp"
#include "measure/stage_tree.hpp"
#include "result/analysis.hpp"

namespace hotwarp::measure {

// The time breakdown and the tables of one process. The table of calls includes those of start-up.
ProcessReport sum_timeline(const View& timeline, const Scope& scope, const StageTree& stages);

}  // namespace hotwarp::measure
