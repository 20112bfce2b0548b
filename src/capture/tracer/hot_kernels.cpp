#include "capture/tracer/hot_kernels.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::capture {
namespace {

// One for each call that launched it.
struct Series {
  std::vector<Nanos> times_ns;
  Nanos first_start = 0;
  Index last_call = kNoIndex;
  std::ptrdiff_t within_reach = 0;

  // A simulation's first states are too regular to show a fault, but a second run should not have far to go.
  void add(const GpuOp& op) {
    constexpr Nanos kReachNs = 2'000'000'000;
    if (std::exchange(last_call, op.call) == op.call) return;
    if (times_ns.empty()) first_start = op.start;
    times_ns.push_back(op.duration());
    within_reach += op.start - first_start < kReachNs || times_ns.size() <= 3 ? 1 : 0;
  }
};

struct SeenShape {
  std::vector<Nanos> judged_ns, paused_ns;
  Series direct, in_graph;
  Nanos first_start = kLatestTime;
};

// The first that is within a tenth of the median, or else the nearest.
template <class Iterator>
Iterator usual_launch(Iterator first, Iterator end, Nanos median_ns) {
  return std::ranges::min_element(first, end, {},
                                  [&](Nanos ns) { return std::max(std::abs(ns - median_ns), median_ns / 10); });
}

HotShape summed(LaunchShape shape, const SeenShape& seen) {
  HotShape hot{shape};
  for (const Nanos ns : seen.judged_ns) hot.judged += {1, ns};
  hot.median_ns = to_nanos(median(seen.judged_ns));
  hot.is_in_graph = seen.direct.times_ns.empty();
  const Series& series = hot.is_in_graph ? seen.in_graph : seen.direct;
  const std::vector<Nanos>& all = series.times_ns;
  hot.times_ns = all;
  hot.paused_ns = seen.paused_ns;
  if (all.size() < 2) return hot;
  hot.early = usual_launch(all.begin() + 1, all.end(), hot.median_ns) - all.begin();
  hot.late = all.rend() - usual_launch(all.rend() - series.within_reach, all.rend(), hot.median_ns) - 1;
  return hot;
}

// A launch that is recorded runs alone between two pauses of hotwarp's.
bool was_recorded(const View& timeline, Index op) {
  const std::optional<OwnTracing>& own = timeline.whole.own_tracing;
  if (!own) return false;
  const auto after = std::ranges::lower_bound(own->hooked, timeline.ops[op].start, {}, &Interval::start);
  return after != own->hooked.begin() && after != own->hooked.end() &&
         (op == 0 || timeline.ops[op - 1].start < after[-1].start) &&
         (op + 1 == timeline.ops.size() || timeline.ops[op + 1].start > after->start);
}

}  // namespace

std::vector<HotKernel> hot_kernels(const measure::Screened& run, const std::optional<measure::FoundSteps>& steps,
                                   const pipeline::AnalyzeOptions& options) {
  constexpr std::size_t kMostKernels = 6;  // Each holds the program for up to a second or two.
  const auto& [timeline, scope] = run.view;
  // A kernel that the user names may run only in the warm-up.
  const bool is_steady = steps && steps->state.is_judged && options.kernel.empty();
  std::map<std::string, std::map<LaunchShape, SeenShape>> by_symbol;
  std::vector<SeenShape*> of_launch;
  std::set<std::string> communicating;
  const Pattern pattern(options.kernel);
  for (Index i = 0; i < timeline.kernels.size(); ++i) {
    const KernelLaunch& launch = timeline.kernels[i];
    const bool is_wanted =
        options.kernel.empty() ? timeline.classes[i].library.empty() : is_meant_by(pattern, kernel_name(launch));
    if (timeline.classes[i].has(Trait::kMayCommunicate)) communicating.insert(launch.symbol());
    of_launch.push_back(is_wanted && launch.shape ? &by_symbol[launch.symbol()][*launch.shape] : nullptr);
  }
  Nanos busy_ns = 0;  // Shares are of this, since the kernels of a program that is bound by the host are next in line.
  for (Index i = 0; i < timeline.ops.size(); ++i) {
    const GpuOp& op = timeline.ops[i];
    if (op.kind != GpuOp::Kind::kKernel || op.call == kNoIndex) continue;
    const ApiCall call = timeline.calls[op.call];
    const bool is_judged = !is_steady || steps->host.contains(call.start);
    busy_ns += is_judged ? op.duration() : 0;
    SeenShape* seen = of_launch[op.what];
    if (seen == nullptr) continue;
    (timeline.role(call) == ApiRole::kLaunch ? seen->direct : seen->in_graph).add(op);
    if (was_recorded(timeline, i)) seen->paused_ns.push_back(op.duration());
    if (is_judged) seen->judged_ns.push_back(op.duration()), seen->first_start = std::min(seen->first_start, op.start);
  }
  std::vector<HotKernel> hot;
  for (const auto& [symbol, shapes] : by_symbol) {
    HotKernel kernel{kernel_name({symbol, symbol}), symbol, communicating.contains(symbol)};
    for (const auto& [shape, seen] : shapes) {
      kernel.first_start = std::min(kernel.first_start, seen.first_start);
      if (!seen.judged_ns.empty()) kernel.total_ns += kernel.shapes.emplace_back(summed(shape, seen)).judged.total_ns;
    }
    std::ranges::stable_sort(kernel.shapes, std::greater(), [](const HotShape& one) { return one.judged.total_ns; });
    if (kernel.total_ns > 0 &&
        (!options.kernel.empty() || 100 * ratio(kernel.total_ns, busy_ns) >= options.min_share_pct))
      hot.push_back(std::move(kernel));
  }
  std::ranges::stable_sort(hot, std::greater(), &HotKernel::total_ns);
  hot.resize(std::min(hot.size(), kMostKernels));
  return hot;
}

}  // namespace hotwarp::capture
