#include "result/steady_state.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"

namespace hotwarp::inline result {

std::string_view to_string(StepSource source) {
  return std::array{"nvtx", "timers", "stacks", "inferred"}.at(static_cast<std::size_t>(source));
}

std::string_view to_string(UntracedBasis basis) {
  return std::array{"detached", "second_run", "estimated"}.at(static_cast<std::size_t>(basis));
}

std::string_view to_string(CostKind kind) {
  return std::array{"import", "context", "loading", "compilation", "autotuning", "other_work", "pause", "setup"}.at(
      static_cast<std::size_t>(kind));
}

std::string loop_place(const LoopStats& loop) {
  if (!loop.source || loop.source->line == 0) return "";
  return source_phrase(*loop.source);
}

std::string loop_label(const LoopStats& loop) {
  const std::string place = loop_place(loop);
  return place.empty() ? loop.name : strf("{} ({})", loop.name, place);
}

double SteadyState::untraced_mean_ns() const {
  return static_cast<double>(mean_ns) * ratio(untraced_median_ns.value_or(median_ns), median_ns);
}

double SteadyState::one_time_ns() const {
  double ns = std::max(
      0.0, static_cast<double>(warm_up_ns) - static_cast<double>(warm_up_steps) * static_cast<double>(median_ns));
  for (const OneOff& event : one_offs) ns += static_cast<double>(event.extra_ns);
  return ns;
}

void StepCounts::add_calls(ApiRole role, std::uint64_t calls) {
  const auto count = static_cast<double>(calls);
  if (role == ApiRole::kLaunch || role == ApiRole::kGraphLaunch) launches += count;
  if (is_sync(role) || role == ApiRole::kBlockingCopy) waits += count;
  if (role == ApiRole::kAllocate || role == ApiRole::kPoolAllocate) allocations += count;
}

}  // namespace hotwarp::inline result
