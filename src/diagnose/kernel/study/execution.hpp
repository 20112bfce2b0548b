// The access pass counts memory instructions, barriers and shuffles. The code around them ran as often.
#pragma once

#include <optional>

#include "model/kernels/accesses.hpp"

namespace hotwarp::diagnose {

struct Execution {
  KernelCode code;  // With counts.
  std::optional<Loop>
      unseen_loop;  // The longest that ran and holds nothing that was counted. It is given one iteration.
};

Execution infer_execution(const AccessedLaunch& accesses);

}  // namespace hotwarp::diagnose
