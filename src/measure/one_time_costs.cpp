#include "measure/one_time_costs.hpp"

#include <algorithm>
#include <utility>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "measure/site_index.hpp"
#include "measure/startup.hpp"
#include "model/stage_name.hpp"

namespace hotwarp::measure {

namespace {

// An autotuner times each candidate between two events, and new candidates keep coming. A loop that times itself runs
// the same kernels throughout.
TimeSet tuning_times(const View& timeline) {
  std::vector<Interval> timings;
  Nanos since = kLatestTime;
  const auto times_itself = [&](const ApiFunction& function) { return function.role == ApiRole::kEventTiming; };
  if (std::ranges::none_of(timeline.functions, times_itself)) return {};
  // Where there are stacks, they say whether it is an autotuner or an operator that waits for the events.
  const SiteIndex sites(timeline);
  const SiteIndex::Within tuning = sites.autotuning();
  Index site = kNoIndex;
  for (Index i = 0; i < timeline.calls.size(); ++i) {
    const ApiCall& call = timeline.calls[i];
    if (sites.of_call(i) != kNoIndex) site = sites.of_call(i);
    if (timeline.role(call) == ApiRole::kEventRecord) since = std::min(since, call.start);
    if (timeline.role(call) != ApiRole::kEventTiming) continue;
    if (since != kLatestTime && (site == kNoIndex || tuning(site) || sites.facts(site).op != kNoIndex))
      timings.push_back({since, call.end});
    since = kLatestTime;
  }
  if (timings.size() < 2) return {};
  std::vector<bool> was_launched(timeline.kernels.size());
  Nanos last_novelty = -kLatestTime;
  for (const GpuOp& op : timeline.ops) {
    if (op.kind != GpuOp::Kind::kKernel || was_launched[op.what]) continue;
    was_launched[op.what] = true;
    if (op.start < timings.back().end) last_novelty = op.start;
  }
  // The last candidate is timed once to find how often to run it, and then that often.
  const auto after =
      std::partition_point(timings.begin(), timings.end(), [&](Interval one) { return one.end < last_novelty; });
  if (after == timings.begin()) return {};
  timings.erase(after + std::min<std::ptrdiff_t>(3, timings.end() - after), timings.end());
  return TimeSet(std::move(timings));
}

bool loads_code(const std::string& function) { return contains_any(function, {"ModuleLoad", "LibraryLoad", "Link"}); }

// Advice is worth giving if the user waits for the cost, and it would still be half of a run of ten thousand steps.
std::string advice_on(CostKind kind, Nanos ns, Nanos step_ns) {
  constexpr Nanos kNoticeableNs = 10'000'000'000, kStepsOfLongRun = 10'000;
  if (ns < kNoticeableNs || ns / kStepsOfLongRun < step_ns) return "";
  if (kind == CostKind::kCompilation) return "Keep the compiler's cache between runs, or compile ahead of time.";
  return kind == CostKind::kAutotuning ? "Cache the autotuner's choices, or hard-code them." : "";
}

}  // namespace

TimeSet compiling_times(const View& timeline) {
  constexpr Nanos kQuickestCompilerNs = 20'000'000;
  // CUDA's runtime loads a library at its first use, after whatever the host was doing. That shows no compiler.
  const bool has_runtime = std::any_of(timeline.functions.begin(), timeline.functions.end(),
                                       [](auto& function) { return function.name.starts_with("cudaLaunch"); });
  std::vector<bool> loads(timeline.functions.size());
  for (std::size_t i = 0; i < loads.size(); ++i) {
    const std::string& name = timeline.functions[i].name;
    loads[i] = loads_code(name) && !(has_runtime && contains(name, "LibraryLoad"));
  }
  TimeSet times;
  if (std::count(loads.begin(), loads.end(), true) == 0) return times;
  std::vector<Interval> pauses;
  Nanos reach = kLatestTime;
  for (const ApiCall& call : timeline.calls) {
    if (reach < call.start - kQuickestCompilerNs) pauses.push_back({reach, call.start});
    reach = reach == kLatestTime ? call.end : std::max(reach, call.end);
    if (loads[call.function]) {
      for (const Interval pause : pauses) times.append(pause);
    }
    if (loads[call.function] || timeline.role(call) == ApiRole::kLaunch) pauses.clear();
  }
  return times;
}

OneTimeCosts::OneTimeCosts(const View& timeline, const std::vector<LibraryRange>& kinds) {
  run_together({[&] { loading_ = loading_times(timeline); }, [&] { compiling_ = compiling_times(timeline); },
                [&] { tuning_ = tuning_times(timeline); }});
  TimeSet compiling, tuning;
  for (const Range& range : timeline.ranges) {
    if (kinds[range.name] == LibraryRange::kCompilation && !range.was_left_open) compiling.append(range);
    if (kinds[range.name] == LibraryRange::kAutotuning && !range.was_left_open) tuning.append(range);
  }
  const TimeSet pauses(timeline.whole.pauses());
  compiling_ = compiling_ + compiling - pauses;
  tuning_ = tuning_ + tuning - pauses;

  // Until the first launch, what is not loading code is making the context.
  const Nanos first_work = timeline.ops.empty() ? kLatestTime : timeline.ops.front().start;
  std::vector<Interval> loads{{first_work, kLatestTime}};
  for (const ApiCall& call : timeline.calls) {
    if (call.start >= first_work) break;
    if (timeline.role(call) == ApiRole::kLaunch || loads_code(timeline.functions[call.function].name))
      loads.push_back(call);
  }
  context_ = loading_ - TimeSet(std::move(loads));
}

std::vector<OneTimeCost> OneTimeCosts::divide(Interval warm_up, Nanos step_ns) const {
  std::vector<OneTimeCost> costs;
  TimeSet left({warm_up});
  const auto add = [&](CostKind kind, Nanos ns) {
    if (ns > 0) costs.push_back({kind, ns, advice_on(kind, ns, step_ns)});
  };
  for (const auto& [kind, times] : {std::pair{CostKind::kContext, &context_},
                                    {CostKind::kLoading, &loading_},
                                    {CostKind::kAutotuning, &tuning_},
                                    {CostKind::kCompilation, &compiling_}}) {
    const Nanos before_ns = left.duration();
    left = left - *times;
    add(kind, before_ns - left.duration());
  }
  add(CostKind::kSetUp, left.duration());
  std::stable_sort(costs.begin(), costs.end(), [](auto& a, auto& b) { return a.ns > b.ns; });
  return costs;
}

CostKind OneTimeCosts::kind_of(Interval stall) const {
  const auto is_much = [&](const TimeSet& times) { return 4 * times.within(stall) > stall.duration(); };
  if (is_much(compiling_)) return CostKind::kCompilation;
  if (is_much(tuning_)) return CostKind::kAutotuning;
  return is_much(loading_) ? CostKind::kLoading : CostKind::kPause;
}

}  // namespace hotwarp::measure
