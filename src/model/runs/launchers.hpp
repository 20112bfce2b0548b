#pragma once

#include <vector>

#include "model/runs/view.hpp"

namespace hotwarp::inline model {

// The site of each call, or kNoIndex. Empty if the timeline has none.
std::vector<Index> sites_of_calls(const View& timeline);

// Gives each kernel its class, from what is known of it so far.
void classify_kernels(Timeline& timeline);

// Reads the stacks of launches: tells each kernel whose code and which operator launched it, classifies it by that,
// and marks the functions that only pass a lambda or a functor on.
void name_launchers(Timeline& timeline);

}  // namespace hotwarp::inline model
