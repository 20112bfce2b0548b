// The one loop of paired rounds, for `run`, `try` and `replay`.
#pragma once

#include <functional>
#include <optional>

namespace hotwarp::experiment {

struct Rounds {
  static constexpr std::size_t kFewest = 3;  // Whatever the budget: with fewer, an interval says next to nothing.

  // The sides are the baseline, which is 0, and the candidates after it. Alone, the baseline is its own candidate.
  std::size_t sides = 1;
  std::optional<std::size_t> repeat = {};  // Without it, a candidate runs until it is decided or the budget is spent.
  double budget_s = 0;

  std::function<void(std::size_t side, std::size_t round)> run = {};
  // Takes the result of a candidate's round, once the baseline has run in it too.
  std::function<void(std::size_t side)> keep = [](std::size_t) {};
  std::function<bool(std::size_t side)> is_decided = {};
  std::function<bool(std::size_t side)> has_dropped_out = [](std::size_t) { return false; };
};

// The order within a round goes back and forth, so that no side always runs on the warmer machine.
void run_rounds(const Rounds& rounds);

}  // namespace hotwarp::experiment
