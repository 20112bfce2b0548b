#pragma once

#include <vector>

#include "model/view.hpp"

namespace hotwarp::inline model {

// The site of each call, or kNoIndex. Empty if the timeline has none.
std::vector<Index> sites_of_calls(const View& timeline);

// Tells each kernel which operator launched it: the innermost on its call's stack.
void name_launchers(Timeline& timeline);

}  // namespace hotwarp::inline model
