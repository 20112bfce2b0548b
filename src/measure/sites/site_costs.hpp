// Gives each call site its share of the GPU's time and of the host's.
#pragma once

#include <vector>

#include "measure/scope.hpp"
#include "measure/site_index.hpp"

namespace hotwarp::measure {

// Each site's own, without those that it called. The first entry is for what has no site.
std::vector<Cost> site_costs(const View& timeline, const Scope& scope, const SiteIndex& sites);

}  // namespace hotwarp::measure
