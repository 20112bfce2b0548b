#include "measure/loops/untraced_steps.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "base/statistics.hpp"

namespace hotwarp::measure {

namespace {

// The traced launches, in the form of untraced calls. One whose name no untraced call has cannot be an anchor.
std::vector<UntracedCall> traced_launches(const View& timeline) {
  const StringPool& names = timeline.whole.own_tracing->untraced_call_names;
  std::vector<Index> name_of_kernel, name_of_call(timeline.calls.size(), kNoIndex);
  name_of_kernel.reserve(timeline.kernels.size());
  for (const KernelLaunch& kernel : timeline.kernels)
    name_of_kernel.push_back(names.find(kernel.mangled_name).value_or(kNoIndex));
  for (const GpuOp& op : timeline.ops) {
    if (op.kind == GpuOp::Kind::kKernel && op.call != kNoIndex) name_of_call[op.call] = name_of_kernel[op.what];
  }
  const Index graph = names.find("").value_or(kNoIndex);
  std::vector<UntracedCall> untraced_calls;
  for (Index i = 0; i < timeline.calls.size(); ++i) {
    const ApiRole role = timeline.role(timeline.calls[i]);
    if (role == ApiRole::kLaunch || role == ApiRole::kGraphLaunch)
      untraced_calls.push_back({timeline.calls[i].start, role == ApiRole::kLaunch ? name_of_call[i] : graph});
  }
  return untraced_calls;
}

std::span<const UntracedCall> within(const std::vector<UntracedCall>& untraced_calls, Interval when) {
  const auto from = [&](Nanos time) {
    return std::partition_point(untraced_calls.begin(), untraced_calls.end(),
                                [&](const UntracedCall& one) { return one.time < time; });
  };
  return {from(when.start), from(when.end)};
}

// What the traced steps are like.
struct StepPattern {
  Index anchor = kNoIndex;  // The rarest launch that nearly every step makes equally often.
  std::size_t anchors = 0;
  double fewest_launches = HUGE_VAL, most_launches = 0;
};

StepPattern pattern_of(const std::vector<UntracedCall>& traced, std::span<const Interval> steps) {
  constexpr double kNearlyEvery = 0.8;
  StepPattern pattern;
  std::map<std::pair<std::size_t, Index>, std::size_t> steps_with;  // By how often, and by name.
  for (const Interval step : steps) {
    const auto launches = within(traced, step);
    std::map<Index, std::size_t> counts;
    for (const UntracedCall& launch : launches) ++counts[launch.name];
    for (const auto& [name, count] : counts) ++steps_with[{count, name}];
    pattern.fewest_launches = std::min(pattern.fewest_launches, static_cast<double>(launches.size()));
    pattern.most_launches = std::max(pattern.most_launches, static_cast<double>(launches.size()));
  }
  const auto anchor = std::find_if(steps_with.begin(), steps_with.end(), [&](const auto& one) {
    return one.first.second != kNoIndex && ratio(one.second, steps.size()) >= kNearlyEvery;
  });
  if (anchor != steps_with.end()) std::tie(pattern.anchors, pattern.anchor) = anchor->first;
  return pattern;
}

struct Timings {
  std::vector<double> ns;
  std::size_t waiting = 0;
};

// A whole step lies between one launch of the anchor and the same launch in the next step.
Timings cut_into_steps(std::span<const UntracedCall> untraced_calls, const StepPattern& pattern) {
  constexpr double kSlack = 0.1;  // For a step that logs, or a library that splits a product.
  Timings timings;
  Nanos start = 0;
  std::size_t anchors = 0;
  double launches = 0;
  bool has_waited = false;
  for (const UntracedCall& call : untraced_calls) {
    has_waited |= call.kind == UntracedCall::Kind::kWait;
    if (call.kind == UntracedCall::Kind::kWait) continue;
    ++launches;
    if (call.name != pattern.anchor || anchors++ % pattern.anchors != 0) continue;
    if (anchors > 1 && launches >= (1 - kSlack) * pattern.fewest_launches &&
        launches <= (1 + kSlack) * pattern.most_launches) {
      timings.ns.push_back(static_cast<double>(call.time - start));
      timings.waiting += has_waited ? 1 : 0;
    }
    start = call.time;
    launches = 0;
    has_waited = false;
  }
  return timings;
}

// The `each_side` nearest before a time and after it, since steps may grow as the run goes on.
template <class Value>
std::span<const Value> around(const std::vector<Value>& all, std::size_t middle, std::size_t each_side) {
  const std::size_t first = middle - std::min(middle, each_side);
  return std::span(all).subspan(first, std::min(all.size(), middle + each_side) - first);
}

}  // namespace

std::optional<UntracedSteps> time_untraced_steps(const View& timeline, const std::vector<Iteration>& iterations) {
  constexpr std::size_t kFewestSteps = 3, kStepsForPattern = 16;
  // Untraced calls cost about this share of what tracing does, in PyTorch and in CUDA C++ alike.
  constexpr double kUntracedCallShare = 0.15, kNearlyEvery = 0.8;
  if (!timeline.whole.own_tracing || timeline.whole.own_tracing->untraced_calls.empty()) return std::nullopt;
  std::vector<Interval> steps;
  std::vector<double> traced_ns;
  for (std::size_t i = 0; i + 1 < iterations.size(); ++i) {
    if (iterations[i].kind != Iteration::Kind::kSteady || iterations[i].is_last) continue;
    steps.push_back({iterations[i].host_start, iterations[i + 1].host_start});
    traced_ns.push_back(iterations[i].ns);
  }
  const std::vector<UntracedCall> traced = traced_launches(timeline);
  std::optional<UntracedSteps> best;
  for (const Interval pause : timeline.whole.pauses()) {
    const auto before = static_cast<std::size_t>(
        std::partition_point(steps.begin(), steps.end(), [&](Interval one) { return one.start < pause.start; }) -
        steps.begin());
    const StepPattern pattern = pattern_of(traced, around(steps, before, kStepsForPattern));
    if (pattern.anchors == 0) continue;
    Timings timed = cut_into_steps(within(timeline.whole.own_tracing->untraced_calls, pause), pattern);
    if (timed.ns.size() < std::max(kFewestSteps, best ? best->steps : 0)) continue;
    const auto near = around(traced_ns, before, 2 * timed.ns.size());
    const double share = ratio(median(timed.ns), median(std::vector(near.begin(), near.end())));
    best = {timed.ns.size(),
            std::clamp((share - kUntracedCallShare) / (1 - kUntracedCallShare), std::min(share / 2, 1.0), 1.0),
            ratio(timed.waiting, timed.ns.size()) >= kNearlyEvery};
  }
  return best;
}

}  // namespace hotwarp::measure
