// Thins a timeline for drawing.
#pragma once

#include <string>
#include <vector>

#include "measure/loops/steps.hpp"
#include "measure/scope.hpp"
#include "measure/stage_tree.hpp"
#include "model/runs/view.hpp"
#include "result/timeline_view.hpp"

namespace hotwarp::measure {

// `timeline` is already cut to the range that was asked for, and still on its own clock. The scope must not be empty.
// Linear in time.
TimelineView make_view(const View& timeline, const StageTree& tree, const Scope& scope, const FoundLoops& loops);

}  // namespace hotwarp::measure
