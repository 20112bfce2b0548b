// Small copies in a row become one.
#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/program/rules.hpp"
#include "diagnose/program/wait_kinds.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kPack{Cause("small_transfers"),
                       "pack_copies",
                       "Many small copies cross the bus one by one",
                       "Pack the pieces into one pinned buffer and copy that, or keep the data on the device.",
                       "Stack the small tensors and move them once, or create them on the device.",
                       "A copy costs microseconds however few bytes it moves.",
                       "The pieces must be ready together, and both sides must agree on the packed layout.",
                       "Few, larger copies."};

constexpr std::uint64_t kFewestCopies = 32;  // Fewer cost under half a millisecond in all.

// Marks the small copies that one larger copy could carry. Each group keeps its last copy, which stands for that one.
std::vector<bool> find_packable(const Program& program) {
  const Schedule& schedule = program.schedule;
  std::vector<bool> packable(schedule.host.size());
  const auto in_adam = within_unfused_adam(program.sites);
  Index last = kNoIndex;
  for (Index i = 0; i < schedule.host.size(); ++i) {
    if (schedule.work_of(i) == nullptr) continue;
    const Transfer* copy = program.bus_copy(i);
    const bool is_small = copy != nullptr && copy->bytes < calibration::kSmallCopyBytes &&
                          !in_adam(program.sites.of_call(schedule.host[i].call));
    if (is_small && last != kNoIndex && program.bus_copy(last)->kind.direction == copy->kind.direction)
      packable[last] = true;
    last = is_small ? i : kNoIndex;
  }
  return packable;
}

void find_small_copies(const Program& program, Opportunities& found) {
  const Schedule& schedule = program.schedule;
  std::vector<bool> host_saved = find_packable(program), device_saved(schedule.device.size());
  Sightings copies(program);
  for (Index i = 0; i < schedule.host.size(); ++i) {
    const DeviceNode* work = schedule.work_of(i);
    if (!host_saved[i] || work == nullptr) continue;
    device_saved[schedule.host[i].first_work] = true;
    const HostNode& node = schedule.host[i];
    const double call_ns = static_cast<double>(program.timeline.calls[node.call].duration());
    copies.add(node.call,
               std::min<double>(call_ns, work->launch_lag_ns + std::abs(node.cost_ns)) + work->duration_ns +
                   work->queue_lag_ns + (node.is_host_work ? 0 : node.gap_ns),
               static_cast<double>(program.bus_copy(work)->bytes));
    if (is_sync(schedule.host[i + 1].role)) host_saved[i + 1] = true;  // Frameworks wait after each copy.
  }
  if (copies.count < kFewestCopies) return;

  Finding finding = program.advise(kPack);
  copies.locate(finding);
  finding.summary = strf("{}, of {} on average, follow each other with no kernel between",
                         program.count_phrase(copies.count, "copy"), format_bytes(ratio(copies.bytes, copies.count)));
  finding.evidence = {{"small copies", static_cast<double>(copies.count)}, {"their size", copies.bytes, "byte"}};
  const auto on_host = [saved = std::move(host_saved), &program](Index i, HostNode& node) {
    if (!saved[i]) return;
    const Transfer* copy = program.bus_copy(i);
    node.wait = HostNode::Wait::kNone;
    node.cost_ns = copy == nullptr
                       ? 0
                       : std::min(std::abs(node.cost_ns), static_cast<float>(static_cast<double>(copy->bytes) /
                                                                             calibration::kPackedBytesPerNs));
    if (!node.is_host_work) node.gap_ns = 0;
  };
  const auto on_device = [saved = std::move(device_saved), link = program.link().bytes_per_ns, &program](
                             Index i, DeviceNode& node) {
    if (!saved[i]) return;
    node.duration_ns =
        std::min(node.duration_ns, static_cast<float>(static_cast<double>(program.bus_copy(&node)->bytes) / link));
    node.launch_lag_ns = node.queue_lag_ns = 0;
  };
  found.push_back({finding, Estimate{1, 0.7, 1.03} * (2 * copies.ns), {on_host, on_device}});
}

void guess_small_copies(const Run& run, Opportunities& found) {
  std::uint64_t copies = 0, launches = 0;
  for (const auto& [kind, time, bytes] : run.report.transfers) {
    const bool is_copy = kind.crosses_bus() && kind.memory != MemoryKind::kUnified && time.total_ns > 0;
    if (is_copy && bytes && ratio(*bytes, time.count) < calibration::kSmallCopyBytes) copies += time.count;
  }
  for (const KernelStats& kernel : run.report.kernels) launches += kernel.launches;
  if (copies < kManyCalls || copies <= 2 * launches) return;
  // Blocking copies' calls also hold waits for kernels, so count only what a small copy costs by itself.
  found.push_back(run.guess(kPack, strf("{}, more than two for each launch", format_plural(copies, "small copy")),
                            {"small copies", static_cast<double>(copies)},
                            calibration::kCostPerCopyNs * static_cast<double>(copies - launches)));
}

const Listed<ProgramRule> kSmallCopyRule({40, find_small_copies, guess_small_copies});

}  // namespace
}  // namespace hotwarp::diagnose
