#include "capture/tracer/tracing_cost.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/statistics.hpp"
#include "measure/startup.hpp"

namespace hotwarp::capture {
namespace {

// Tracers add a few microseconds to a call. In one measurement, much more means that the two runs differed.
constexpr double kMostCredibleNs = 25'000;
// A range varies by some 100 us from run to run and a process's start-up by some 50 ms. Over this many calls, that
// is half a microsecond for each.
constexpr std::size_t kFewestCallsInRanges = 200, kFewestCallsInProcess = 100'000;

std::optional<double> credible(double cost_ns) {
  return cost_ns <= kMostCredibleNs ? std::optional(std::max(cost_ns, 0.0)) : std::nullopt;
}

struct Instances {
  std::vector<Nanos> traced_ns, plain_ns;
  std::vector<std::size_t> calls;

  std::size_t total_calls() const { return std::accumulate(calls.begin(), calls.end(), std::size_t{0}); }
};

std::size_t calls_within(const Timeline& timeline, Interval when) {
  const auto first_from = [&](Nanos time) {
    return std::partition_point(timeline.calls.begin(), timeline.calls.end(),
                                [&](const ApiCall& call) { return call.start < time; });
  };
  return first_from(when.end) - first_from(when.start);
}

}  // namespace

std::optional<double> tracing_cost_in_ranges(const std::vector<Timeline>& traced, const std::vector<Timeline>& plain) {
  std::map<std::string_view, Instances> by_name;
  for (const Timeline& timeline : traced) {
    const measure::TimeSet loading = measure::loading_times(View{timeline});
    for (const Range& range : timeline.ranges) {
      if (10 * loading.within(range) > range.duration()) continue;  // Start-up varies more than tracing costs.
      Instances& instances = by_name[timeline.range_names[range.name]];
      instances.traced_ns.push_back(range.duration());
      instances.calls.push_back(calls_within(timeline, range));
    }
  }
  for (const Timeline& timeline : plain) {
    for (const Range& range : timeline.ranges)
      by_name[timeline.range_names[range.name]].plain_ns.push_back(range.duration());
  }
  const Instances* best = nullptr;
  for (const auto& [name, instances] : by_name) {
    // One that ran far shorter when traced was cut by cudaProfilerStart or cudaProfilerStop.
    if (instances.plain_ns.empty() || instances.total_calls() < kFewestCallsInRanges || median(instances.calls) < 1 ||
        median(instances.traced_ns) < 0.9 * median(instances.plain_ns))
      continue;
    if (best == nullptr || instances.total_calls() > best->total_calls()) best = &instances;
  }
  if (best == nullptr) return std::nullopt;
  const double traced_ns = median(best->traced_ns), plain_ns = median(best->plain_ns);
  const double cost_ns = (traced_ns - plain_ns) / median(best->calls);
  // A framework makes many untraced queries around each call, and they slow down too. Several instances on both sides
  // vouch for such a cost, up to a slowdown that no tracer causes.
  const bool is_vouched_for = std::min(best->traced_ns.size(), best->plain_ns.size()) >= 3 && traced_ns < 5 * plain_ns;
  return is_vouched_for ? std::max(cost_ns, 0.0) : credible(cost_ns);
}

std::optional<double> tracing_cost_in_process(const std::vector<Timeline>& traced, Nanos extra_ns) {
  if (traced.size() != 1 || traced.front().calls.size() < kFewestCallsInProcess) return std::nullopt;
  return credible(ratio(extra_ns, traced.front().calls.size()));
}

}  // namespace hotwarp::capture
