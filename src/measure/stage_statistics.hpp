#pragma once

#include <vector>

#include "measure/communication.hpp"
#include "measure/scope.hpp"
#include "measure/stage_tree.hpp"
#include "result/analysis.hpp"

namespace hotwarp::measure {

// Each stage followed by its children. If a range was asked for, only the host time within it counts.
std::vector<StageStats> stage_statistics(const View& timeline, const Scope& scope, const StageTree& tree,
                                         const Communicators& communicators);

}  // namespace hotwarp::measure
