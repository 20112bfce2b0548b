#include "measure/loops/periods.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "base/statistics.hpp"
#include "measure/loops/loop_tree.hpp"

namespace hotwarp::measure {

std::vector<double> times_of(const std::vector<Iteration>& iterations, Iteration::Kind kind) {
  std::vector<double> times;
  for (const Iteration& iteration : iterations) {
    if (iteration.kind == kind) times.push_back(iteration.ns);
  }
  return times;
}

Period period_of(std::string name, std::vector<double> times_ns) {
  constexpr std::size_t kMostBlocks = 16;
  Period period{std::move(name), times_ns.size()};
  const std::size_t blocks = std::min(kMostBlocks, times_ns.size());
  const auto mean = [&](std::size_t from, std::size_t to) {
    return std::accumulate(&times_ns[from], &times_ns[to - 1] + 1, 0.0) / static_cast<double>(to - from);
  };
  for (std::size_t i = 0; i < blocks; ++i)
    period.block_ns.push_back(mean(i * times_ns.size() / blocks, (i + 1) * times_ns.size() / blocks));
  period.mean_ns = to_nanos(mean(0, times_ns.size()));
  period.median_ns = to_nanos(quantile(times_ns, 0.5));
  period.p99_ns = to_nanos(quantile(times_ns, 0.99));
  return period;
}

StepCounts count_in_iteration(const View& timeline, const std::vector<Iteration>& iterations) {
  constexpr std::size_t kEnough = 101;
  const std::size_t first = (iterations.size() - std::min(iterations.size(), kEnough)) / 2,
                    end = std::min(iterations.size(), first + kEnough);
  // Each iteration ends where the next begins, or a last one with its work. What lies between them counts for none.
  std::vector<Nanos> edges;
  for (std::size_t i = first; i < end; ++i) {
    const Nanos next = i + 1 < iterations.size() ? iterations[i + 1].host_start : kLatestTime;
    edges.insert(edges.end(),
                 {iterations[i].host_start, iterations[i].is_last ? std::min(next, iterations[i].when.end) : next});
  }
  const auto iteration_at = [&](Nanos time) { return std::ranges::upper_bound(edges, time) - edges.begin(); };
  std::vector<StepCounts> counts(edges.size() + 1);
  for (auto call = std::ranges::lower_bound(timeline.calls, edges.front(), {}, &ApiCall::start);
       call != timeline.calls.end() && call->start < edges.back(); ++call)
    counts[iteration_at(call->start)].add_calls(timeline.role(*call), 1);
  for (const GpuOp& op : timeline.ops) {
    const Transfer* copy = timeline.transfer(op);
    if (copy != nullptr && copy->kind.crosses_bus())
      counts[iteration_at(op.call == kNoIndex ? op.start : timeline.calls[op.call].start)].copied_bytes +=
          static_cast<double>(copy->bytes);
  }
  StepCounts usual;
  for (const auto& [name, figure] : kStepCounts) {
    std::vector<double> values;
    for (std::size_t i = first; i < end; ++i) {
      // The host may have gone on to other calls before a last iteration's work was done.
      if (iterations[i].kind != Iteration::Kind::kUnlike && (i + 1 < iterations.size() || values.empty()))
        values.push_back(counts[2 * (i - first) + 1].*figure);
    }
    std::sort(values.begin(), values.end());
    usual.*figure = values.empty() ? 0 : values[(values.size() - 1) / 2];
  }
  return usual;
}

static bool is_telling(const std::vector<Loop>& tree, Index index, bool is_in_step, bool is_around_step,
                       double per_parent) {
  constexpr double kFewestPastLuck = 5;
  const Loop& loop = tree[index];
  if (loop.iterations.size() < 2 || (is_in_step && per_parent <= 1)) return false;
  // A loop whose body is only another loop is never seen to go round, so its count would be that of its entries.
  if (loop.is_written && !is_in_step && std::ranges::all_of(loop.iterations, &Iteration::is_last)) return false;
  if (loop.parent != kNoIndex && tree[loop.parent].is_internal) return false;  // Of a model, the layers are enough.
  // Many guesses half work, such as one at every other token.
  if (loop.origin == StepSource::kInferred)
    return (is_in_step || is_around_step) && loop.alike >= kFewestPastLuck && loop.evenness >= kEven;
  return is_in_step || is_around_step || !loop.is_librarys;
}

std::vector<LoopStats> list_loops(const std::vector<Loop>& tree, Index step, Index default_step,
                                  std::vector<Index>& numbers) {
  std::vector<LoopStats> listed;
  std::vector<Index> parents(tree.size(), kNoIndex);  // The nearest that is listed.
  std::vector<bool> is_in_step(tree.size()), is_around_step(tree.size());
  for (Index outer = step; outer != kNoIndex; outer = tree[outer].parent) is_around_step[outer] = true;
  numbers.assign(tree.size(), kNoIndex);
  for (Index i = 0; i < tree.size(); ++i) {
    const Loop& loop = tree[i];
    if (loop.parent != kNoIndex) {
      parents[i] = numbers[loop.parent] != kNoIndex ? loop.parent : parents[loop.parent];
      is_in_step[i] = loop.parent == step || is_in_step[loop.parent];
    }
    // Within the step every iteration counts, so that their number times their cost is its time.
    std::vector<double> times_ns =
        is_in_step[i] ? std::vector<double>() : times_of(loop.iterations, Iteration::Kind::kSteady);
    for (const Iteration& iteration : std::span(loop.iterations).first(is_in_step[i] ? loop.iterations.size() : 0)) {
      const Iteration* around = iteration_holding(tree[step], iteration.first);
      if (around != nullptr && around->kind == Iteration::Kind::kSteady) times_ns.push_back(iteration.ns);
    }
    const LoopStats* parent = parents[i] == kNoIndex ? nullptr : &listed[numbers[parents[i]]];
    const double per_parent = parent == nullptr ? 0
                              : is_in_step[i]   ? ratio(times_ns.size(), parent->steps)
                                                : ratio(loop.iterations.size(), parent->iterations);
    if (times_ns.empty() ||
        (i != step && i != default_step && !is_telling(tree, i, is_in_step[i], is_around_step[i], per_parent)))
      continue;
    numbers[i] = static_cast<Index>(listed.size());
    LoopStats stats{period_of(loop.name, std::move(times_ns)), loop.origin, loop.source, {}, loop.iterations.size()};
    stats.stage = loop.stage;
    if (parent != nullptr) stats.parent = numbers[parents[i]], stats.per_parent = per_parent;
    listed.push_back(std::move(stats));
  }
  return listed;
}

}  // namespace hotwarp::measure
