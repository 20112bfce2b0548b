#pragma once

#include <cstdint>
#include <string>

#include "base/format.hpp"

namespace hotwarp::import {

// CUDA's 12040 is "12.4".
inline std::string cuda_version_text(std::int64_t number) { return strf("{}.{}", number / 1000, number % 1000 / 10); }

}  // namespace hotwarp::import
