// Large pageable copies run at the pinned rate that the trace shows, or else at that of the PCIe link. Pinning is
// charged.
#include <algorithm>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/program/rules.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kPin{
    Cause("pageable_transfer"),
    "pin_memory",
    "Large copies use pageable memory",
    "Allocate the host buffers once with `cudaMallocHost`, or `cudaHostRegister` them.",
    "Pin the host tensors, with `.pin_memory()` or a loader's `pin_memory=True`, and move them with "
    "`non_blocking=True`.",
    "The driver stages pageable memory through a buffer of its own, at a fraction of the bus's speed, and holds "
    "the thread meanwhile.",
    "Pinning a buffer takes longer than copying it, so it pays only if the buffer is used again; reusing a buffer "
    "before its copy ends is a race.",
    "The copies are pinned and near the bus's bandwidth."};

// `.cpu()` makes a new tensor, which no loader pins, and which holds old bytes for a while after `non_blocking=True`.
void word_for_downloads(const Run& run, Finding& finding) {
  if (run.caller != Caller::kPyTorch) return;
  finding.fix = {"pin_results"};
  finding.action =
      "Make one tensor with `torch.empty(..., pin_memory=True)`, and fill it with `.copy_()` in place of "
      "`.cpu()`. Each copy then overwrites the one before.";
}

void find_pageable_copies(const Program& program, Opportunities& found) {
  const auto is_large_pageable = [&program](const DeviceNode* node) {
    const Transfer* copy = program.bus_copy(node);
    return copy != nullptr && copy->kind.memory == MemoryKind::kPageable &&
           copy->bytes >= calibration::kSmallCopyBytes && !program.is_needless_copy(*node);
  };
  const Schedule& schedule = program.schedule;
  Sightings copies(program);
  // Copies with no kernel between them are of different buffers. After a kernel, the same ones may serve again.
  double lag_ns = 0, download_ns = 0;
  std::map<Direction, double> in_a_row, buffers;
  for (const DeviceNode& node : schedule.device) {
    const Transfer* copy = program.bus_copy(&node);
    if (program.kernel(node) != nullptr) in_a_row.clear();
    if (!is_large_pageable(&node)) continue;
    copies.add(node, node.duration_ns, static_cast<double>(copy->bytes));
    const Direction way = copy->kind.direction;
    buffers[way] = std::max(buffers[way], in_a_row[way] += static_cast<double>(copy->bytes));
    download_ns += way == Direction::kDeviceToHost ? node.duration_ns : 0;
    lag_ns += std::max(node.launch_lag_ns, node.queue_lag_ns);
  }
  const Link rates = program.link();
  const double link = rates.bytes_per_ns, reached = ratio(copies.bytes, copies.ns);
  if (copies.count == 0 || reached >= link || !program.gpu.link) return;

  Finding finding = program.advise(kPin);
  if (2 * download_ns > copies.ns) word_for_downloads(program, finding);
  // A program that never launches a kernel shows nothing of its buffers, and is taken to reuse one.
  const bool has_kernels = !program.report.kernels.empty();
  const double buffer_bytes = has_kernels ? buffers[Direction::kHostToDevice] + buffers[Direction::kDeviceToHost]
                                          : ratio(copies.bytes, copies.count);
  const double pinning_ns = buffer_bytes / calibration::kPinnedBytesPerNs,
               gain_ns = copies.ns + lag_ns - copies.bytes / link;
  // Among steady steps it is part of the warm-up.
  const double charged_ns = program.steps > 0 ? 0 : pinning_ns;
  if (charged_ns >= gain_ns) return;
  const bool repeats = copies.count >= kFewestRepeats;
  if (!repeats) finding.basis = Basis::kHypothesis;
  finding.risks = strf(
      "Pinning {} takes about {} once, which {}. Reusing a buffer before its copy ends is a race.",
      format_bytes(buffer_bytes), format_duration(pinning_ns),
      program.steps > 0
          ? strf("is repaid after {}",
                 format_plural(
                     static_cast<std::uint64_t>(pinning_ns / gain_ns * static_cast<double>(program.steps)) + 1, "step"))
          : "is deducted from the saving");
  copies.locate(finding);
  finding.summary =
      strf("{}, of {} on average, at {}/s, where pinned memory {} {}/s", program.count_phrase(copies.count, "copy"),
           format_bytes(ratio(copies.bytes, copies.count)), format_bytes(1e9 * reached),
           rates.is_known ? "should reach" : "may reach up to", format_bytes(1e9 * link));
  finding.evidence = {{"pageable copies", static_cast<double>(copies.count)},
                      {"their size", copies.bytes, "byte"},
                      {"their time", copies.ns, "ns"}};
  const auto on_host = [=, &program](Index i, HostNode& node) {
    if (node.wait == HostNode::Wait::kNone || !is_large_pageable(program.schedule.work_of(i))) return;
    node.cost_ns = program.schedule.typical_launch_ns;
    if (node.role == ApiRole::kAsyncCopy) program.stop_waiting(node);
  };
  const double pinning_per_byte = charged_ns / copies.bytes;
  const auto on_device = [=, &program](Index /*index*/, DeviceNode& node) {
    const Transfer* copy = program.bus_copy(&node);
    if (!is_large_pageable(&node)) return;
    const auto bytes = static_cast<double>(copy->bytes);
    node.duration_ns = static_cast<float>(std::min<double>(node.duration_ns, bytes / link) + pinning_per_byte * bytes);
    node.launch_lag_ns = std::min(node.launch_lag_ns, program.schedule.typical_launch_lag_ns);
    node.queue_lag_ns = std::min(node.queue_lag_ns, program.schedule.typical_launch_lag_ns);
  };

  const double all_ns = copies.ns + lag_ns, pinned_ns = copies.bytes / link;
  const double low_share =
      repeats ? std::clamp(ratio(all_ns - copies.bytes / rates.least_bytes_per_ns, all_ns - pinned_ns), 0.0, 0.9) : 0;
  found.push_back({finding, Estimate{1, low_share, 1.08} * all_ns, {on_host, on_device}});
}

void guess_pageable_copies(const Run& run, Opportunities& found) {
  const double link = run.link().bytes_per_ns;
  Tally slow;
  double slow_bytes = 0;
  Nanos download_ns = 0;
  for (const auto& [kind, time, bytes] : run.report.transfers) {
    if (!kind.crosses_bus() || time.total_ns == 0 || !bytes || ratio(*bytes, time.count) < calibration::kSmallCopyBytes)
      continue;
    // Under what even the generation before carries, so probably pageable.
    const bool seems_pageable = kind.memory == MemoryKind::kUnknown && ratio(*bytes, time.total_ns) < link / 2.5;
    if (kind.memory != MemoryKind::kPageable && !seems_pageable) continue;
    slow += time;
    slow_bytes += *bytes;
    download_ns += kind.direction == Direction::kDeviceToHost ? time.total_ns : 0;
  }
  const auto ns = static_cast<double>(slow.total_ns);
  if (!run.gpu.link || slow.count < kFewestRepeats || ns <= slow_bytes / link) return;
  found.push_back(run.guess(kPin,
                            strf("{} reach only {}/s, as pageable ones do", format_plural(slow.count, "large copy"),
                                 format_bytes(1e9 * slow_bytes / ns)),
                            {"their time", ns, "ns"}, ns - slow_bytes / link));
  if (2 * download_ns > slow.total_ns) word_for_downloads(run, found.back().finding);
}

const Listed<ProgramRule> kPageableRule({30, find_pageable_copies, guess_pageable_copies});

}  // namespace
}  // namespace hotwarp::diagnose
