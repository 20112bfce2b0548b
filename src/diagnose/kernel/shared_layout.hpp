// Tries paddings and a swizzle on the recorded addresses, to find one that really removes bank conflicts.
#pragma once

#include <cstdint>

#include "model/kernels/accesses.hpp"

namespace hotwarp::diagnose {

// Sizes are in bytes.
struct SharedLayout {
  std::int64_t row = 0;
  std::int64_t padding = 0;   // After each row. Without any, a row's units are swizzled by its number.
  std::int64_t unit = 0;      // The widest access, which has to stay aligned.
  double conflicts_left = 1;  // As a share of those that there are.
};

// For the array at which `worst` has conflicts, judged by all of the launch's shared accesses.
SharedLayout best_shared_layout(const AccessedLaunch& launch, const AccessSite& worst);

}  // namespace hotwarp::diagnose
