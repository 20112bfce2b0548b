#include "experiment/rounds.hpp"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <vector>

#include "compare/statistics.hpp"

namespace hotwarp::experiment {

void run_rounds(const Rounds& rounds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(rounds.budget_s);
  std::vector<std::size_t> candidates(std::max<std::size_t>(rounds.sides - 1, 1));
  std::iota(candidates.begin(), candidates.end(), rounds.sides > 1 ? 1 : 0);
  for (std::size_t round = 0; !rounds.repeat || round < *rounds.repeat; ++round) {
    const bool may_stop = !rounds.repeat && round >= Rounds::kFewest;
    if (may_stop && std::chrono::steady_clock::now() > end) return;
    std::erase_if(candidates, [&](std::size_t side) {
      return rounds.has_dropped_out(side) || (may_stop && rounds.is_decided(side));
    });
    if (candidates.empty()) return;
    std::vector<std::size_t> order = candidates;
    if (rounds.sides > 1) order.insert(order.begin(), 0);
    if (!compare::baseline_goes_first(round)) std::ranges::reverse(order);
    for (const std::size_t side : order) rounds.run(side, round);
    for (const std::size_t side : candidates) {
      if (!rounds.has_dropped_out(side)) rounds.keep(side);
    }
  }
}

}  // namespace hotwarp::experiment
