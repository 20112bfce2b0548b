// Waits go, unless the host needs a result. Each site's share is the idle time up to the next wait.
#include <algorithm>
#include <map>

#include "base/format.hpp"
#include "base/text.hpp"
#include "diagnose/program/rules.hpp"
#include "diagnose/program/wait_kinds.hpp"
#include "measure/communication.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kDropWaits{
    Cause("synchronization"),
    "drop_waits",
    "Synchronisation keeps the host and the GPU from overlapping",
    "Drop the waits whose results the host does not need yet, and read values back only every few iterations.",
    "Keep `.item()`, `.cpu()`, `print` and `synchronize()` out of the step; accumulate on the device and read "
    "every few steps.",
    "While the host waits it queues nothing, so the GPU then idles until the host catches up.",
    "A wait that guards a buffer or a timing is needed, and dropping it is a race; errors surface later.",
    "Few waits, and no idle gap after them."};

struct NeedlessWaits {
  std::vector<bool> is_needless;  // By host node.
  std::vector<Index> after_work;  // Those among them that have a kernel to wait for.
};

// By host node, whether the GPU's results are used with no copy before the next launch: the host touches managed
// memory, or calls MPI, which knows nothing of streams.
std::vector<bool> results_used_after(const Program& program) {
  const View& timeline = program.timeline;
  const std::vector<HostNode>& host = program.schedule.host;
  Nanos next_launch = program.report.time.span_ns.value_or(0);
  measure::TimeSet uses;
  for (const GpuOp& op : timeline.ops) {
    if (timeline.is_migration(op) && timeline.transfer(op)->kind.direction == Direction::kDeviceToHost) uses.append(op);
  }
  uses = uses + measure::Communicators(timeline, measure::TimeSet({{0, next_launch}})).on_host();
  std::vector<bool> are_used(host.size());
  for (std::size_t i = uses.duration() > 0 ? host.size() : 0; i-- > 0;) {
    if (host[i].call == kNoIndex) continue;
    const ApiCall& call = timeline.calls[host[i].call];
    are_used[i] = uses.within({call.end, next_launch}) > 0;
    if (host[i].role == ApiRole::kLaunch || host[i].role == ApiRole::kGraphLaunch) next_launch = call.start;
  }
  return are_used;
}

NeedlessWaits list_waits(const Program& program) {
  const Schedule& schedule = program.schedule;
  std::vector<bool> needless(schedule.host.size());
  std::vector<Index> after_work;
  const auto in_adam = within_unfused_adam(program.sites);
  const std::vector<bool> are_used = results_used_after(program);
  bool awaits_result = false, has_launched = false;
  Index last_wait = kNoIndex;  // That followed a launch.
  for (Index i = 0; i < schedule.host.size() && schedule.host[i].first_work < schedule.device.size(); ++i) {
    const HostNode& node = schedule.host[i];
    const Transfer* copy = program.bus_copy(i);
    const bool is_download = copy != nullptr && copy->kind.direction == Direction::kDeviceToHost;
    awaits_result |= (is_download && copy->bytes > kFewValuesBytes) || (is_sync(node.role) && are_used[i]);
    has_launched |= copy == nullptr && schedule.work_of(i) != nullptr;
    // A few values that go up right after a read, as a flag that is cleared does, go away with that read.
    const bool answers_read = copy != nullptr && !is_download && !has_launched && copy->bytes <= kFewValuesBytes &&
                              i > 0 && needless[i - 1] && program.bus_copy(i - 1) != nullptr &&
                              program.bus_copy(i - 1)->kind.direction == Direction::kDeviceToHost;
    // Any other blocking upload found the GPU idle after a sync, and would wait in its place.
    if (node.role == ApiRole::kBlockingCopy && copy != nullptr && !is_download && !has_launched && !answers_read &&
        !after_work.empty() && after_work.back() == last_wait && is_sync(schedule.host[last_wait].role)) {
      std::fill(needless.begin() + last_wait, needless.begin() + i, false);
      after_work.pop_back();
    }
    if (node.wait == HostNode::Wait::kNone || (!is_sync(node.role) && copy == nullptr)) continue;
    if (in_adam(program.sites.of_call(node.call))) continue;
    // A blocking copy of a few values, either way, is a wait in disguise.
    if (!awaits_result && (copy == nullptr || copy->bytes <= kFewValuesBytes)) needless[i] = true;
    if (has_launched) last_wait = i;
    if (needless[i] && has_launched) after_work.push_back(i);
    // Copies that follow each other are the small-copies rule's.
    if (!has_launched && copy != nullptr && i > 0 && program.bus_copy(i - 1) != nullptr) needless[i] = answers_read;
    awaits_result = has_launched = false;
  }
  return {std::move(needless), std::move(after_work)};
}

// A wait answers for the GPU's idle time until the next, not for its own length, which is the GPU's work.
void locate_waits(const Program& program, const std::vector<Index>& waits, Finding& finding) {
  const auto call_of = [&](Index wait) { return program.schedule.host[wait].call; };
  const measure::TimeSet busy = program.sites.empty() ? measure::TimeSet() : measure::busy_times(program.timeline);
  const WaitKinds kinds(program.sites);
  std::map<Index, const WaitKind*> kind_at;
  std::map<const WaitKind*, double> ns_by_kind;
  Sightings idling(program);
  for (std::size_t i = 0; i < waits.size(); ++i) {
    const ApiCall& call = program.timeline.calls[call_of(waits[i])];
    const Interval until_next{call.start,
                              i + 1 < waits.size() ? program.timeline.calls[call_of(waits[i + 1])].start : call.end};
    const auto ns =
        static_cast<double>(program.sites.empty() ? call.duration() : until_next.duration() - busy.within(until_next));
    idling.add(call_of(waits[i]), ns);
    const Transfer* copy =
        program.bus_copy(is_sync(program.schedule.host[waits[i]].role) && waits[i] > 0 ? waits[i] - 1 : waits[i]);
    const Index site = program.sites.of_call(call_of(waits[i]));
    const WaitKind* kind = kinds.of(site, copy);
    if (kind != nullptr) ns_by_kind[kind_at[site] = kind] += ns;
  }
  const std::size_t lines = idling.locate(finding, [&](Index site) -> std::string {
    if (!kind_at.contains(site)) return "";
    return std::string(trim(kind_at.at(site)->name + (" " + library_phrase(program.sites, site))));
  });

  constexpr double kWorthNaming = 0.05;
  std::vector<std::pair<const WaitKind*, double>> largest(ns_by_kind.begin(), ns_by_kind.end());
  std::erase_if(largest, [&](const auto& one) { return one.second < kWorthNaming * idling.ns; });
  std::ranges::stable_sort(largest, std::greater(), &std::pair<const WaitKind*, double>::second);
  double named_ns = 0;
  for (const auto& [kind, ns] : largest) named_ns += ns;
  const bool is_most = 2 * named_ns > idling.ns;
  if (is_most) finding.action.clear();
  for (const auto& [kind, ns] : largest) finding.action += strf("{}{}", finding.action.empty() ? "" : " ", kind->cure);
  if (constexpr std::size_t kListed = 3; lines > kListed && finding.sites.size() > 1 && !is_framework(program.caller))
    finding.action += strf(" The saving is for all {} lines that wait.", lines);
  if (!is_most) return;
  const bool is_located = !finding.sites.empty() && !finding.sites.front().what.empty();
  finding.summary += "; mostly for " + (is_located ? finding.sites.front().what : largest.front().first->name);
}

void find_needless_waits(const Program& program, Opportunities& found) {
  auto [needless, waits] = list_waits(program);
  if (waits.size() < kFewestRepeats) return;
  std::uint64_t reads = 0;
  double waiting_ns = 0;
  for (const Index wait : waits) {
    reads += program.bus_copy(wait) != nullptr ? 1 : 0;
    waiting_ns += static_cast<double>(program.timeline.calls[program.schedule.host[wait].call].duration());
  }
  const double idle_ns = static_cast<double>(program.report.time.idle_ns.value_or(0));
  Finding finding = program.advise(kDropWaits);
  // The trace does not show what becomes of a value, and a solver's next launch may take it as an argument.
  if (2 * reads > waits.size() && program.caller == Caller::kNative)
    finding.action =
        "Where such a value only feeds a later launch, keep it on the GPU and pass its address. Where it is for a "
        "test or a log, read it only every few iterations.";
  finding.summary = strf(
      "the host waits for the GPU {}{}, and the GPU is idle for {}", program.count_phrase(waits.size(), "time"),
      2 * reads > waits.size() ? " in blocking copies of a few values" : "", program.time_phrase(program.idle_ns()));
  finding.evidence = {
      {"waits", static_cast<double>(waits.size())}, {"time in them", waiting_ns, "ns"}, {"GPU idle", idle_ns, "ns"}};
  locate_waits(program, waits, finding);
  // In a framework, most of a read's time passes in `.item()` itself, on the way to the calls.
  const auto on_host = [needless = std::move(needless), in_framework = is_framework(program.caller)](Index i,
                                                                                                     HostNode& node) {
    if (!needless[i]) return;
    if (in_framework && !node.is_host_work) node.gap_ns = 0;
    node.wait = HostNode::Wait::kNone;
    node.cost_ns = 0;
  };
  // A wait can only cost time in which the GPU has nothing to do. Some waits usually have to stay.
  found.push_back({finding, Estimate{1, 0.6, 1.03} * idle_ns, {on_host}});
  found.back().only_fills_idle_time = true;
}

const Listed<ProgramRule> kWaitRule({50, find_needless_waits});

}  // namespace
}  // namespace hotwarp::diagnose
