// Allocations and frees inside the loop. After the fix they cost nothing and wait for nothing.
#include <algorithm>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "diagnose/program/rules.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kReuse{
    Cause("allocation"),
    "reuse_buffers",
    "Memory is allocated and freed inside the loop",
    "Allocate once outside the loop and reuse the buffer, or use `cudaMallocAsync` with a pool that keeps its "
    "memory.",
    "Let the caching allocator keep its memory: remove `empty_cache()`, keep shapes steady, and reuse pinned "
    "buffers.",
    "Allocating maps pages in the driver, and freeing also waits for the device.",
    "Peak memory rises, a reused buffer holds old data, and the wait in the free may have been hiding a race.",
    "No allocation calls after start-up."};

constexpr Remedy kPoolForThrust{
    Cause("allocation"),
    "pool_for_thrust",
    "Thrust allocates and frees scratch memory in each call",
    "Keep one `thrust::mr::disjoint_unsynchronized_pool_resource<thrust::device_memory_resource, "
    "thrust::mr::new_delete_resource> pool`, and pass `thrust::cuda::par(&pool)` to those calls.",
    nullptr,
    kReuse.why,
    "The pool keeps its memory, serves one thread and one stream, and must be destroyed before `main` returns.",
    kReuse.expect};

// `cudaMallocAsync` gives memory that the host cannot touch.
void rule_out_pool(const Run& run, Finding& finding) {
  const auto is_for_host = [](const ApiTotal& call) {
    return api_role(call.name) == ApiRole::kAllocate && call.time.count >= kFewestRepeats &&
           contains_any(call.name, {"Host", "Managed"});
  };
  if (finding.action == kReuse.native_action && std::ranges::any_of(run.report.api_calls, is_for_host))
    finding.action += " That pool is no place for pinned or managed buffers, since the host cannot touch it.";
}

void find_allocation_in_loops(const Program& program, Opportunities& found) {
  const Schedule& schedule = program.schedule;
  const auto is_plain = [](const HostNode& node) {
    return node.role == ApiRole::kAllocate || node.role == ApiRole::kFree;
  };
  // It is a loop from the first free to the last allocation. A pool keeps the first allocation and the last free.
  const auto first_free =
      std::find_if(schedule.host.begin(), schedule.host.end(), [](auto& node) { return node.role == ApiRole::kFree; });
  const auto last_allocation = std::find_if(schedule.host.rbegin(), schedule.host.rend(),
                                            [](auto& node) { return node.role == ApiRole::kAllocate; });
  const auto first = static_cast<Index>(first_free - schedule.host.begin()),
             end = static_cast<Index>(last_allocation.base() - schedule.host.begin());
  Sightings calls(program);
  std::uint64_t frees = 0, by_thrust = 0;
  const auto is_scratch = program.sites.within("thrust::.*temporary_(array|allocator|buffer)");
  for (Index i = first; i < end; ++i) {
    const HostNode& node = schedule.host[i];
    if (!is_plain(node)) continue;
    calls.add(node.call, std::max(node.cost_ns, 0.0F));
    by_thrust += is_scratch(program.sites.of_call(node.call)) ? 1 : 0;
    frees += node.role == ApiRole::kFree ? 1 : 0;
  }
  // A loop frees about as often as it allocates. A pool that is still growing, beside a few cudaFree(0), does not.
  const std::uint64_t allocations = calls.count - frees;
  if (std::min(frees, allocations) < kFewestRepeats || 2 * frees < allocations) return;

  Finding finding = program.advise(2 * by_thrust > calls.count ? kPoolForThrust : kReuse);
  rule_out_pool(program, finding);
  calls.locate(finding, [&](Index site) { return is_scratch(site) ? "Thrust's scratch memory" : ""; });
  finding.summary = strf("{} and {} take {}, not counting their waits for the GPU",
                         program.count_phrase(allocations, "allocation", false),
                         program.count_phrase(frees, "free", false), program.time_phrase(calls.ns));
  finding.evidence = {{"allocations and frees", static_cast<double>(calls.count)}, {"their own time", calls.ns, "ns"}};
  const auto on_host = [=](Index i, HostNode& node) {
    if (i < first || i >= end || !is_plain(node)) return;
    node.wait = HostNode::Wait::kNone;
    node.cost_ns = 0;
  };
  found.push_back(
      {finding, Estimate{1, 0.8, 1.05} * static_cast<double>(program.report.time.idle_ns.value_or(0)), {on_host}});
  found.back().only_fills_idle_time = true;
}

void guess_allocation_in_loops(const Run& run, Opportunities& found) {
  const Run::Calls allocations = run.calls(ApiRole::kAllocate), frees = run.calls(ApiRole::kFree);
  if (std::min(allocations.count, frees.count) < kManyCalls) return;
  // A free also waits for the GPU, so it counts only for as much as the allocations.
  const double own_ns = allocations.recurring_ns + std::min(frees.recurring_ns, allocations.recurring_ns);
  found.push_back(run.guess(kReuse,
                            strf("{} allocations and {} frees take about {}", format_number(allocations.count),
                                 format_number(frees.count), format_duration(own_ns)),
                            {"time allocating and freeing", own_ns, "ns"}, own_ns));
  rule_out_pool(run, found.back().finding);
}

const Listed<ProgramRule> kAllocationRule({60, find_allocation_in_loops, guess_allocation_in_loops});

}  // namespace
}  // namespace hotwarp::diagnose
