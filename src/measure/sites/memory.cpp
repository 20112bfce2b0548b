#include "measure/sites/memory.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <span>

namespace hotwarp::measure {
namespace {

class MemoryStudy {
 public:
  MemoryStudy(const MemoryHistory& history, const SiteIndex& sites) : history_(history), sites_(sites) {
    std::vector<std::tuple<Nanos, MemoryRole, std::int64_t>> changes;
    for (const Allocation& one : history.allocations) {
      if (one.end <= one.start) continue;
      changes.emplace_back(one.start, role_of(one), one.bytes);
      if (one.end != kLatestTime) changes.emplace_back(one.end, role_of(one), -one.bytes);
    }
    std::ranges::sort(changes);
    for (const auto& [time, role, bytes] : changes) {
      if (time != levels_.back().time) levels_.push_back({time, levels_.back().split});
      levels_.back().split[role] += bytes;
    }
  }

  // The tracer chose what to record while the step was still a guess. Less than a step may miss the peak.
  bool is_of_a_step(const std::vector<IterationStarts>& loops) const {
    const bool can_tell = history_.reserved_bytes && history_.start < history_.end && !loops.empty();
    return history_.failure || !can_tell || loops.front().times.empty() || within(loops.front()).size() >= 2;
  }

  MemoryUse use(const std::vector<IterationStarts>& loops) const {
    const std::span<const Nanos> steps = loops.empty() ? std::span<const Nanos>() : within(loops.front());
    const MemoryUse::Moment& peak = history_.failure ? levels_.back() : highest(steps);
    MemoryUse use{peak.split.total(),
                  by_line([&](const Allocation& one) { return is_live(one, peak.time) ? one.bytes : 0; }),
                  history_.device};
    std::erase_if(use.lines, [&](const MemoryUse::Holder& line) { return line.bytes <= use.peak_bytes / 2000; });
    if (history_.has_roles) use.split = peak.split;
    if (history_.reserved_bytes)
      use.reserve_bytes = std::max<std::int64_t>(0, *history_.reserved_bytes - use.peak_bytes);
    use.limit_bytes = history_.limit_bytes;
    for (const IterationStarts& loop : loops) {
      auto growth = growth_in(loop);
      if (growth && (!use.growth || growth->bytes > use.growth->bytes)) use.growth = std::move(growth);
    }
    if (const auto& failure = history_.failure) {
      const Index line = sites_.facts(failure->site).line;
      use.failure = {failure->bytes, line == kNoIndex ? std::nullopt : std::optional(sites_.location(line))};
      if (history_.start < history_.end) use.curve = curve({history_.start, history_.end});
    } else if (steps.size() >= 2) {
      const Interval step{steps.rbegin()[1], steps.back()};
      use.curve = curve(step);
      for (const Allocation& one : history_.allocations) {
        if (one.is_recomputed && step.start <= one.start && one.start < step.end)
          use.recomputed_bytes = use.recomputed_bytes.value_or(0) + one.bytes;
      }
    }
    return use;
  }

 private:
  static bool is_live(const Allocation& one, Nanos time) { return one.start <= time && time < one.end; }

  // On a GPU the backward pass has a thread of its own, where no Python frame shows.
  MemoryRole role_of(const Allocation& one) const {
    const Phase phase = sites_.facts(one.site).phase;
    if (one.role || phase == Phase::kOptimiser) return one.role.value_or(MemoryRole::kOptimiser);
    const bool is_new = one.start > -kLatestTime;
    const bool comes_and_goes = is_new && (one.end != kLatestTime || one.site == kNoIndex);
    return comes_and_goes || phase == Phase::kForward || phase == Phase::kBackward ? MemoryRole::kActivations
                                                                                   : MemoryRole::kOther;
  }

  std::span<const Nanos> within(const IterationStarts& loop) const {
    if (history_.start >= history_.end) return {};
    return {std::ranges::lower_bound(loop.times, history_.start), std::ranges::upper_bound(loop.times, history_.end)};
  }

  auto level_at(Nanos time) const { return std::ranges::upper_bound(levels_, time, {}, &MemoryUse::Moment::time) - 1; }

  // The first step's tensors may be older than the history, and the last one's are not yet seen to go. So of equal
  // peaks it is the last in a whole step.
  const MemoryUse::Moment& highest(std::span<const Nanos> steps) const {
    return *std::ranges::max_element(levels_, {}, [&](const MemoryUse::Moment& one) {
      return std::pair(one.split.total(), steps.empty() || one.time < steps.back() ? one.time : -kLatestTime);
    });
  }

  std::vector<MemoryUse::Holder> by_line(const std::function<std::int64_t(const Allocation&)>& count) const {
    std::map<SiteIndex::LineKey, std::pair<Index, std::int64_t>> sums;
    for (const Allocation& one : history_.allocations) {
      if (const Index line = sites_.facts(one.site).line; line != kNoIndex && count(one) != 0)
        sums.try_emplace(sites_.line_key(line), line, 0).first->second.second += count(one);
    }
    std::vector<MemoryUse::Holder> lines;
    for (const auto& [key, sum] : sums) {
      if (sum.second > 0) lines.push_back({sites_.location(sum.first), sum.second});
    }
    std::ranges::stable_sort(lines, std::greater(), &MemoryUse::Holder::bytes);
    return lines;
  }

  // Two iterations in a row must leave more behind. Batches of different sizes may do so by chance, but then they
  // neither leave more tensors nor rise by the same amount.
  std::optional<MemoryUse::Growth> growth_in(const IterationStarts& loop) const {
    std::span<const Nanos> starts = within(loop);
    if (starts.size() < 3) return std::nullopt;
    starts = starts.last(3);
    // A loop that ended long before, as one that loads data, is not what filled the GPU.
    if (history_.failure && levels_.back().time - starts[2] > 2 * (starts[2] - starts[0])) return std::nullopt;
    const auto rise = [&](std::size_t iteration) {
      return level_at(starts[iteration + 1])->split.total() - level_at(starts[iteration])->split.total();
    };
    const auto change = [&](const Allocation& one) -> std::int64_t {
      return (is_live(one, starts[2]) ? 1 : 0) - (is_live(one, starts[1]) ? 1 : 0);
    };
    std::int64_t more_tensors = 0, in_model = 0, parameters = 0;
    bool runs_model = false;
    for (const Allocation& one : history_.allocations) {
      more_tensors += change(one);
      const bool is_forward = sites_.facts(one.site).phase == Phase::kForward;
      in_model += is_forward ? change(one) * one.bytes : 0;
      parameters += one.role == MemoryRole::kParameters ? change(one) * one.bytes : 0;
      runs_model |= is_forward && starts[1] <= one.start && one.start < starts[2];
    }
    if (!runs_model && 2 * parameters > rise(1)) return std::nullopt;  // It makes the model's layers.
    if (rise(0) <= 0 || rise(1) <= 0 || (more_tensors <= 0 && rise(0) != rise(1))) return std::nullopt;
    return MemoryUse::Growth{loop.loop, rise(1), more_tensors <= 0, 2 * in_model > rise(1),
                             by_line([&](const Allocation& one) { return change(one) * one.bytes; })};
  }

  // The highest moment of each slice, so that no peak is lost.
  std::vector<MemoryUse::Moment> curve(Interval when) const {
    constexpr Nanos kSlices = 200;
    const Nanos slice_ns = 1 + when.duration() / kSlices;
    std::vector<MemoryUse::Moment> moments;
    for (Nanos time = when.start; time < when.end; time += slice_ns) {
      const auto top = std::ranges::max_element(level_at(time), level_at(std::min(time + slice_ns, when.end)) + 1, {},
                                                [](const MemoryUse::Moment& one) { return one.split.total(); });
      moments.push_back({time - when.start, top->split});
    }
    return moments;
  }

  const MemoryHistory& history_;
  const SiteIndex& sites_;
  std::vector<MemoryUse::Moment> levels_{{-kLatestTime, {}}};  // After each change.
};

}  // namespace

void add_memory(const Timeline& timeline, const SiteIndex& sites, const std::vector<IterationStarts>& loops,
                Code& code) {
  std::vector<MemoryUse> gpus;
  for (const MemoryHistory& history : timeline.memory) {
    const MemoryStudy study(history, sites);
    if (!study.is_of_a_step(loops)) continue;
    MemoryUse use = study.use(loops);
    if (use.peak_bytes > 0 || use.failure) gpus.push_back(std::move(use));
  }
  if (gpus.empty()) return;
  const auto fullest = std::ranges::max_element(
      gpus, {}, [](const MemoryUse& one) { return std::pair(one.failure.has_value(), one.peak_bytes); });
  code.memory = std::move(*fullest);
  gpus.erase(fullest);
  code.other_memory = std::move(gpus);
}

}  // namespace hotwarp::measure
