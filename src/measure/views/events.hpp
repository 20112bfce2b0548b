// Gives each event of a timeline its step, loop, line and operator.
#pragma once

#include <functional>

#include "measure/loops/steps.hpp"
#include "result/event.hpp"

namespace hotwarp::measure {

// `loops` were found with their iterations kept.
void for_each_event(const View& timeline, const StageTree& stages, const FoundLoops& loops,
                    const std::function<void(const Event&)>& take);

}  // namespace hotwarp::measure
