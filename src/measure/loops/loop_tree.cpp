#include "measure/loops/loop_tree.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/parallel.hpp"
#include "base/statistics.hpp"
#include "measure/loops/iterations.hpp"

namespace hotwarp::measure {
namespace {

// Two loops that stacks show are never one, even if the outer holds nothing but the inner.
bool are_one(const Loop& a, const Loop& b) {
  constexpr double kSameLength = 1.5;  // Under two, since a period may be twice another.
  const double lengths = std::max(enclosure(a, b), ratio(1, enclosure(b, a)));
  return (a.origin != StepSource::kStacks || b.origin != StepSource::kStacks) && lengths < kSameLength &&
         lengths > 1 / kSameLength &&
         (a.origin == StepSource::kInferred || b.origin == StepSource::kInferred ||
          (enclosure(a, b) > 0 && enclosure(b, a) > 0));
}

}  // namespace

double Loop::share_with(Launch::Work work) const {
  const auto has_it = [&](const Iteration& iteration) {
    return iteration.kind != Iteration::Kind::kUnlike && (iteration.work & work) != 0;
  };
  return ratio(std::ranges::count_if(iterations, has_it), alike);
}

double enclosure(const Loop& outer, const Loop& inner) {
  constexpr std::size_t kEnough = 64;
  constexpr double kMost = 0.7;
  const std::size_t count = std::min(kEnough, inner.iterations.size());
  double held = 0, own = 0, around = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Iteration& iteration = inner.iterations[(2 * i + 1) * inner.iterations.size() / (2 * count)];
    if (const Iteration* holder = iteration_holding(outer, iteration.first + iteration.size() / 2))
      ++held, own += iteration.size(), around += holder->size();
  }
  return held >= kMost * static_cast<double>(count) ? ratio(around, own) : 0;
}

const Iteration* iteration_holding(const Loop& loop, Index launch) {
  const auto iteration =
      std::ranges::partition_point(loop.iterations, [&](const Iteration& one) { return one.end <= launch; });
  return iteration != loop.iterations.end() && iteration->first <= launch ? &*iteration : nullptr;
}

std::vector<Loop> loop_tree(std::vector<Loop> loops, const LaunchSequence& sequence, const TimeSet* clock) {
  for_each_in_order(loops.size(), [&](std::size_t index) -> InOrder {
    if (!measure_iterations(sequence, clock, loops[index])) loops[index] = {};
    return {};
  });
  std::erase_if(loops, [](const Loop& loop) { return loop.iterations.empty(); });
  // Of several guesses at one loop, the best is the most even that covers most with the fewest gaps.
  std::ranges::stable_sort(loops, std::greater(), [](const Loop& one) {
    const bool is_guess = one.origin == StepSource::kInferred;
    const double merit = is_guess ? one.launches * ratio(one.alike, one.iterations.size()) * one.evenness : 0;
    return std::tuple(one.origin == StepSource::kNvtx, !is_guess, merit);
  });
  std::vector<Loop> kept;
  for (Loop& loop : loops) {
    const auto same = std::ranges::find_if(kept, [&](const Loop& one) {
      return (!one.source || loop.origin == StepSource::kInferred) && are_one(one, loop);
    });
    if (same == kept.end()) {
      kept.push_back(std::move(loop));
    } else if (loop.origin == StepSource::kStacks) {  // A range times it best, and its stack says where it is.
      same->source = loop.source;
      same->fit = loop.fit;
      same->is_internal = loop.is_internal;
    }
  }

  // A loop's depth is the number of those around it, and its parent is the deepest of them.
  std::vector<std::vector<Index>> around(kept.size());
  for (Index inner = 0; inner < kept.size(); ++inner) {
    for (Index outer = 0; outer < kept.size(); ++outer) {
      const double lengths = outer == inner ? 0 : enclosure(kept[outer], kept[inner]);
      if (lengths > 1 || (lengths == 1 && (outer < inner || enclosure(kept[inner], kept[outer]) != 1)))
        around[inner].push_back(outer);
    }
  }
  std::vector<Index> order(kept.size()), place(kept.size(), kNoIndex);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index one) { return std::pair(around[one].size(), -kept[one].steady_ns); });
  std::vector<Loop> tree;
  for (const Index index : order) {
    Loop& loop = tree.emplace_back(std::move(kept[index]));
    loop.parent = kNoIndex;
    // Adding 1 wraps kNoIndex to 0, so that it counts as the least.
    for (const Index outer : around[index]) loop.parent = std::max(loop.parent + 1, place[outer] + 1) - 1;
    place[index] = static_cast<Index>(tree.size() - 1);
  }
  return tree;
}

}  // namespace hotwarp::measure
