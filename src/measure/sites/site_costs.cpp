#include "measure/sites/site_costs.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

namespace hotwarp::measure {
namespace {

// Any call that lasts ten usual launches beside a busy GPU is held by it, as a launch is by a full queue.
bool may_wait(ApiRole role, Nanos duration_ns) {
  constexpr Nanos kHeldNs = 50'000;
  return is_sync(role) || role == ApiRole::kBlockingCopy || role == ApiRole::kFree ||
         (duration_ns > kHeldNs && !manages_memory(role) && role != ApiRole::kGraphLaunch);
}

// The long gaps before the calls of one site. Native code is sampled at the kernel's ticks, which many gaps fall
// between, so those with samples stand for them all.
struct LongGaps {
  Nanos all_ns = 0, sampled_ns = 0;
  std::map<Index, Nanos> sampled_at;

  void share_out(Index next_site, std::vector<Cost>& costs) const {
    if (sampled_ns == 0) costs[next_site + 1].host_ns += all_ns;
    const double scale = static_cast<double>(all_ns) / static_cast<double>(std::max<Nanos>(sampled_ns, 1));
    for (const auto& [site, ns] : sampled_at) costs[site + 1].host_ns += std::llround(scale * static_cast<double>(ns));
  }
};

}  // namespace

// Samples come further apart as a gap goes on, so each stands for the time since the one before.
std::vector<Cost> site_costs(const View& timeline, const Scope& scope, const SiteIndex& sites) {
  std::vector<Cost> costs(sites.tree().size() + 1);
  for (const GpuOp& op : timeline.ops) {
    Cost& cost = costs[sites.of_op(op) + 1];
    cost.gpu_ns += op.duration();
    cost.launches += op.kind == GpuOp::Kind::kTransfer ? 0 : 1;
  }

  const TimeSet busy = busy_times(timeline);
  TimeSet::Cursor in_busy(busy), in_host(scope.host);
  constexpr Nanos kShortestSampledGapNs = 200'000;
  std::map<Index, LongGaps> long_gaps;
  Nanos reach = -kLatestTime;
  for (Index i = 0; i < timeline.calls.size(); ++i) {
    const ApiCall& call = timeline.calls[i];
    const Index site = sites.of_call(i);
    if (site == kNoIndex) continue;
    // The time between two calls goes to the next, unless samples show where it was spent.
    if (!timeline.samples.empty() && call.start > reach + kShortestSampledGapNs) {
      LongGaps& before = long_gaps[site];
      const std::vector<SampledTime> times = sampled_times(timeline, {reach, call.start});
      if (times.empty()) before.all_ns += in_host.within({reach, call.start});
      for (const SampledTime& one : times) {
        const Nanos ns = in_host.within(one);
        before.all_ns += ns;
        before.sampled_ns += ns;
        before.sampled_at[one.site] += ns;
      }
      reach = call.start;
    }
    if (call.end <= reach) continue;
    const Nanos all_ns = in_host.within({reach, call.end});
    const Nanos wait_ns = may_wait(timeline.role(call), call.duration())
                              ? std::min(all_ns, in_busy.within({std::max(reach, call.start), call.end}))
                              : 0;
    costs[site + 1] += {.host_ns = all_ns - wait_ns, .wait_ns = wait_ns};
    reach = call.end;
  }
  for (const auto& [site, gaps] : long_gaps) gaps.share_out(site, costs);
  return costs;
}

}  // namespace hotwarp::measure
