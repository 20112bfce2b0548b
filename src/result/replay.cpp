#include "result/replay.hpp"

namespace hotwarp::inline result {

const Trial* ReplayedKernel::best() const {
  const Trial* best = nullptr;
  for (const Trial& one : variants) {
    if (one.outcome == Trial::Outcome::kFaster && (best == nullptr || one.time_ns < best->time_ns)) best = &one;
  }
  return best;
}

}  // namespace hotwarp::inline result
