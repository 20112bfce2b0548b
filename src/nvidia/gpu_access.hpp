// Why a program finds no GPU. A sandbox, a container and an empty machine all give it the same error.
#pragma once

#include <optional>
#include <string>

#include "nvidia/gpu_status.hpp"

namespace hotwarp::nvidia {

struct GpuObstacle {
  std::string cause, remedy;
};

// Nothing if a GPU seems within reach. `root` is where /dev, /proc and /sys are.
std::optional<GpuObstacle> find_gpu_obstacle(const MachineStatus& status, const std::string& root = "/");

// Whether this user may read hardware counters; nothing if the driver does not tell.
std::optional<bool> may_read_counters(const std::string& root = "/");

}  // namespace hotwarp::nvidia
