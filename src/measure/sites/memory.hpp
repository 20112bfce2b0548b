// Finds a GPU's peak of memory, who holds it, and what grows.
#pragma once

#include <string>
#include <vector>

#include "measure/site_index.hpp"

namespace hotwarp::measure {

// When the host began each iteration of a loop, in order.
struct IterationStarts {
  std::string loop;
  std::vector<Nanos> times;
};

// `loops` are those in which memory might pile up. The first is the step.
void add_memory(const Timeline& timeline, const SiteIndex& sites, const std::vector<IterationStarts>& loops,
                Code& code);

}  // namespace hotwarp::measure
