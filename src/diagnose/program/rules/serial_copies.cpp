// Uploads, kernels and downloads of different chunks run together. Copies in both directions overlap less on some
// machines than this assumes.
#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/program/rules.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kOverlapCopies{
    Cause("no_overlap"),
    "overlap_copies",
    "Copies and kernels take turns instead of overlapping",
    "Give consecutive chunks to two or three streams, with `cudaMemcpyAsync` and a buffer for each.",
    "Copy the next batch on a second `torch.cuda.Stream`, with `non_blocking=True`, while this one computes.",
    "The GPU can upload, compute and download at once, but not within one stream.",
    "The chunks must be independent, which a trace cannot show; a missing event between streams is a race.",
    "Copies run beside kernels."};

void find_serial_copies(const Program& program, Opportunities& found) {
  const Schedule& schedule = program.schedule;
  const auto can_overlap = [&program](const DeviceNode* node) {  // Pageable copies cannot, until they are pinned.
    const Transfer* copy = program.bus_copy(node);
    return copy != nullptr && copy->kind.memory == MemoryKind::kPinned && copy->bytes >= calibration::kSmallCopyBytes;
  };
  Sightings copies(program);
  for (const DeviceNode& node : schedule.device) {
    if (can_overlap(&node)) copies.add(node);
  }
  if (copies.count < kFewestRepeats) return;

  const TimeBreakdown& time = program.report.time;
  const Nanos work_ns = time.kernel_ns.value_or(0) + time.graph_ns.value_or(0);
  const Nanos overlap_ns = work_ns + time.transfer_ns.value_or(0) - time.gpu_busy_ns.value_or(0);
  Finding finding = program.advise(kOverlapCopies);
  finding.basis = Basis::kHypothesis;
  copies.locate(finding);
  finding.summary =
      strf("{} take {} and kernels {}, of which {} overlap", program.count_phrase(copies.count, "pinned copy", false),
           program.time_phrase(copies.ns), program.time_phrase(work_ns), program.time_phrase(overlap_ns));
  finding.evidence = {{"pinned copies", copies.ns, "ns"},
                      {"kernels", static_cast<double>(work_ns), "ns"},
                      {"overlap", static_cast<double>(overlap_ns), "ns"}};
  const auto on_host = [=, &program](Index /*index*/, HostNode& node) {
    if (node.wait != HostNode::Wait::kNone && node.role != ApiRole::kFree &&
        node.first_work < program.schedule.device.size() && can_overlap(&program.schedule.device[node.awaited])) {
      program.stop_waiting(node);
    }
  };
  // A chunk starts with an upload or after a download. Within it the order stays, and each engine still takes turns.
  const auto on_device = [=, &schedule](Index /*index*/, DeviceNode& node) {
    if (node.previous == kNoIndex) return;
    const DeviceNode& previous = schedule.device[node.previous];
    const bool starts_chunk = (node.engine == Engine::kUpload && can_overlap(&node)) ||
                              (previous.engine == Engine::kDownload && can_overlap(&previous));
    if (starts_chunk && node.engine != previous.engine) node.previous = kNoIndex;
  };
  // Copies in both directions at once share the bus's control traffic and the host's memory.
  found.push_back({finding,
                   Estimate{1, 0.65, 1.1} * (copies.ns + static_cast<double>(time.idle_ns.value_or(0))),
                   {on_host, on_device}});
}

const Listed<ProgramRule> kSerialCopyRule({70, find_serial_copies});

}  // namespace
}  // namespace hotwarp::diagnose
