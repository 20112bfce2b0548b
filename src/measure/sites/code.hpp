// Sums the costs of call sites by line, module and phase, and as a tree.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "measure/scope.hpp"
#include "measure/site_index.hpp"
#include "result/tables.hpp"

namespace hotwarp::measure {

// `span_ns` is what the scope takes without the tracer. A timeline that has no sites adds nothing.
void add_code(const View& timeline, const Scope& scope, const SiteIndex& sites, const GpuFacts& gpu, Nanos span_ns,
              Code& code);

// The user's functions, for a program that marks no stages.
std::vector<StageStats> stages_from_calls(const View& timeline, const Scope& scope, const SiteIndex& sites);

std::vector<NamedCost> costliest_first(const std::map<std::string_view, Cost>& costs);

}  // namespace hotwarp::measure
