// The tables of operators.
#pragma once

#include "measure/site_index.hpp"

namespace hotwarp::measure {

// Fills in the operators, their kinds and types, and the model's FLOPs.
void add_operators(const View& timeline, const SiteIndex& sites, const GpuFacts& gpu, Nanos span_ns, Code& code);

}  // namespace hotwarp::measure
