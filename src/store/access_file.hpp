// accesses.json, the result of the access pass. docs/accesses.md describes it, and import/access_file.cpp reads it.
#pragma once

#include <string>
#include <vector>

#include "model/accesses.hpp"

namespace hotwarp::store {

std::string to_access_file(const std::vector<AccessedLaunch>& launches);

}  // namespace hotwarp::store
