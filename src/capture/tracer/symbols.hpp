// Names return addresses, from an executable's or a library's own symbols and debug information.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/call_sites.hpp"

namespace hotwarp::capture {

// For each address that has a name, a frame for each inlined call, outermost first. A file that has been rebuilt since
// `build_id` names nothing.
std::map<std::uint64_t, std::vector<Frame>> name_addresses(const std::string& module, const std::string& build_id,
                                                           const std::set<std::uint64_t>& addresses);

}  // namespace hotwarp::capture
