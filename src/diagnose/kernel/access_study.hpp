#pragma once

#include <vector>

#include "model/accesses.hpp"
#include "result/kernel_stats.hpp"

namespace hotwarp::diagnose {

// `launch` is one of `all`.
AccessStudy study_accesses(const AccessedLaunch& launch, const std::vector<AccessedLaunch>& all);

}  // namespace hotwarp::diagnose
