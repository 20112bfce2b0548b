// A loop that generates tokens, in the terms of those who serve models.
#pragma once

#include <optional>

#include "measure/loops/loop.hpp"
#include "model/environment.hpp"
#include "result/code.hpp"

namespace hotwarp::measure {

// `iterations` are the loop's, with the work between its runs. Nothing unless each iteration makes a token.
std::optional<Serving> find_serving(const Loop& step, const std::vector<Iteration>& iterations, const View& timeline,
                                    const SiteIndex& sites, const LaunchSequence& sequence);

// From the shapes of the products in `steps` steps.
void add_weights(const Code& code, const Environment& environment, std::uint64_t steps, Serving& serving);

}  // namespace hotwarp::measure
