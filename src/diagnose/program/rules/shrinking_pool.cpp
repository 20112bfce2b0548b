// A pool whose stream-ordered allocations go to the driver again after each wait.
#include <algorithm>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/program/rules.hpp"

namespace hotwarp::diagnose {

namespace {

constexpr Remedy kKeepPool{Cause("allocation"),
                           "raise_release_threshold",
                           "The memory pool gives its memory back and has to map it again",
                           "Raise the pool's release threshold: `cudaMemPoolSetAttribute` with "
                           "`cudaMemPoolAttrReleaseThreshold` and `UINT64_MAX`.",
                           nullptr,
                           "By default `cudaMallocAsync`'s pool releases its free memory at every synchronisation.",
                           "The process keeps its peak memory, which other processes and allocators then lack.",
                           "Stream-ordered allocations take microseconds."};

// Only the calls that went to the driver are steps of the schedule.
void find_shrinking_pool(const Program& program, Opportunities& found) {
  const View& timeline = program.timeline;
  Sightings calls(program);
  std::uint64_t refills = 0;
  Index looked_at = 0;
  for (const HostNode& node : program.schedule.host) {
    if (!uses_pool(node.role)) continue;
    calls.add(node.call, std::max(node.cost_ns, 0.0F));
    if (node.role != ApiRole::kPoolAllocate) continue;
    // A pool that is still growing needs the driver too, but not just after a free and a wait.
    bool has_freed = false, has_waited = false;
    for (; looked_at < node.call; ++looked_at) {
      has_freed |= timeline.role(timeline.calls[looked_at]) == ApiRole::kPoolFree;
      has_waited |= is_sync(timeline.role(timeline.calls[looked_at]));
    }
    refills += has_freed && has_waited ? 1 : 0;
  }
  if (refills < kFewestRepeats) return;
  Finding finding = program.advise(kKeepPool);
  calls.locate(finding);
  finding.summary =
      strf("{} go to the driver and take {}", program.count_phrase(calls.count, "stream-ordered call", false),
           program.time_phrase(calls.ns));
  finding.evidence = {{"slow allocations and frees", static_cast<double>(calls.count)}, {"their time", calls.ns, "ns"}};
  const auto on_host = [](Index /*index*/, HostNode& node) {
    if (uses_pool(node.role)) node.cost_ns = 0;
  };
  // Giving the memory back also costs time, inside the waits.
  found.push_back({.finding = finding,
                   .removed_ns = Estimate{1, 0.8, 1.5} * calls.ns,
                   .change = {on_host},
                   .only_fills_idle_time = true});
}

void guess_shrinking_pool(const Run& run, Opportunities& found) {
  const auto [count, ns] = run.calls(ApiRole::kPoolAllocate);
  if (count < kManyCalls || ratio(ns, count) <= kPoolHitNs) return;
  found.push_back(run.guess(
      kKeepPool, strf("{} stream-ordered allocations take about {}", format_number(count), format_duration(ns)),
      {"their time", ns, "ns"}, ns));
}

const Listed<ProgramRule> kPoolRule({65, find_shrinking_pool, guess_shrinking_pool});

}  // namespace

}  // namespace hotwarp::diagnose
