#pragma once

#include <vector>

#include "import/nsys/database.hpp"
#include "model/environment.hpp"
#include "model/runs/timeline.hpp"

namespace hotwarp::import::nsys {

// What an export says about the capture, and about the devices that these timelines used.
Environment read_environment(const Database& database, const std::vector<Timeline>& timelines);

// `key` is a global process or thread id without its low 24 bits, which hold the thread.
ProcessId read_process(const Database& database, std::int64_t key);

constexpr int kIdBits = 24;
constexpr std::int64_t kIdMask = (std::int64_t{1} << kIdBits) - 1;

}  // namespace hotwarp::import::nsys
