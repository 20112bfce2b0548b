// An integrated GPU shares the host's memory, so there is no bus to use better and no need to copy.
#include "base/format.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/program/rules.hpp"

namespace hotwarp::diagnose {

namespace {

constexpr Remedy kShareMemory{
    Cause("pageable_transfer"),
    "share_memory",
    "Data is copied although the GPU shares the host's memory",
    "Allocate the buffers once with `cudaMallocHost` or `cudaMallocManaged`, and let kernels use them in place.",
    "Keep the data on the device, or fill one pinned tensor again and again and copy it with `non_blocking=True`.",
    "Both ends of these copies lie in the same memory.",
    "Without the copy, host and GPU must not use a buffer at the same time, and some chips do not cache pinned memory.",
    "No large copies."};

void find_copies_within_memory(const Program& program, Opportunities& found) {
  if (program.gpu.link) return;
  const auto is_large = [](const Transfer* copy) {
    return copy != nullptr && copy->bytes >= calibration::kSmallCopyBytes;
  };
  Sightings copies(program);
  for (const DeviceNode& node : program.schedule.device) {
    if (const Transfer* copy = program.bus_copy(&node); is_large(copy))
      copies.add(node, node.duration_ns, static_cast<double>(copy->bytes));
  }
  if (copies.count < kFewestRepeats) return;
  Finding finding = program.advise(kShareMemory);
  finding.basis = Basis::kHypothesis;
  copies.locate(finding);
  finding.summary = strf("{} of {} on average take {}", program.count_phrase(copies.count, "copy", false),
                         format_bytes(ratio(copies.bytes, copies.count)), program.time_phrase(copies.ns));
  finding.evidence = {{"their size", copies.bytes, "byte"}, {"their time", copies.ns, "ns"}};
  const auto on_device = [=, &program](Index /*index*/, DeviceNode& node) {
    if (is_large(program.bus_copy(&node))) node.duration_ns = 0;
  };
  found.push_back({finding, Estimate{1, 0.3, 1} * copies.ns, {{}, on_device}});
}

const Listed<ProgramRule> kSharedMemoryRule({35, find_copies_within_memory});

}  // namespace

}  // namespace hotwarp::diagnose
