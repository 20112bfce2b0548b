// The versions of the Python packages that launched a program's work.
#pragma once

#include <map>
#include <string>

#include "model/call_sites.hpp"

namespace hotwarp::capture {

// Those of `kFrameworks` that the stacks pass through, by the names that pip gave their records beside them.
std::map<std::string, std::string> framework_versions(const CallSites& sites);

}  // namespace hotwarp::capture
