// accesses.json (hotwarp.accesses/1), the result of the access pass. import/access_file.cpp reads it.
//
// Its `launches` come in the order in which they ran, with the fields of AccessedLaunch. A request is an `address`,
// each lane's distance from it ("-" if the lane is idle) and a `count`. `sass` is the machine code as pairs of
// hexadecimal words, and `line_of_each` gives each instruction's index in `lines`.
#pragma once

#include <string>
#include <vector>

#include "model/kernels/accesses.hpp"

namespace hotwarp::store {

std::string to_access_file(const std::vector<AccessedLaunch>& launches);

}  // namespace hotwarp::store
