#include "inject/tracer/cupti/record_kinds.hpp"

#include <array>
#include <vector>

namespace hotwarp::trace {
namespace {

constexpr std::array kMachineRecords{CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_CONTEXT,
                                     CUPTI_ACTIVITY_KIND_STREAM};

}  // namespace

// Records of calls, waits and events would cost three times what these and our callbacks do.
CUptiResult set_work_records(bool on) {
  const auto set = on ? cupti.enable : cupti.disable;
  constexpr std::uint32_t kMayDeadlock = 130000;  // CUDA 13.0 before Update 1, when it stops recording kernels.
  const CUptiResult result =
      on || cupti.version != kMayDeadlock ? set(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) : CUPTI_SUCCESS;
  for (const auto kind : {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET,
                          CUPTI_ACTIVITY_KIND_OVERHEAD})
    set(kind);
  return result;
}

void enable_machine_records(bool is_late) {
  for (const auto kind : kMachineRecords) (is_late ? cupti.enable_and_dump : cupti.enable)(kind);
}

void disable_machine_records() {
  for (const auto kind : kMachineRecords) cupti.disable(kind);
}

bool enable_unified_memory_records() {
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> counters;
  for (const auto kind : {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT}) {
    counters.push_back({CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, kind, 0, 1});
  }
  return cupti.configure_unified_memory(counters.data(), counters.size()) == CUPTI_SUCCESS &&
         cupti.enable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) == CUPTI_SUCCESS;
}

void disable_unified_memory_records() { cupti.disable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER); }

}  // namespace hotwarp::trace
