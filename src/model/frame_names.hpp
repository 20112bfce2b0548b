// What the names of native frames tell.
#pragma once

#include <optional>
#include <string>

#include "model/call_sites.hpp"

namespace hotwarp::inline model {

// A C name, or a symbol that cannot be demangled, stays as it is.
std::string demangle(const std::string& symbol);
// "ns::Solver::step", without its result, template arguments and parameters.
std::string function_name(const std::string& symbol);
// "AddmmBackward0", from the mangled name of its type.
std::string backward_node_name(const std::string& type);

// libtorch has a function for each operator.
std::optional<Frame> as_operator(const Frame& native);

// Returns the site of `frame` under `caller`, leaving out what only passes a call on.
Index add_frame(CallSites& sites, Index caller, Index frame);

}  // namespace hotwarp::inline model
