// Records have only grown at their ends since CUDA 12.4, so that version's structs read any later one.
#include "inject/tracer/cupti/activities.hpp"

#include "inject/tracer/recording/recorder.hpp"

namespace hotwarp::trace {
namespace {

template <class Record>
const Record& as(const CUpti_Activity& activity) {
  return reinterpret_cast<const Record&>(activity);
}

template <class Record, class... Fields>
bool write_timed(Encoder& out, Tag tag, const Record& record, Fields... fields) {
  if (record.start == 0 || record.end < record.start) return false;
  out.write(tag, Span{record.start, record.end}, fields...);
  return true;
}

template <class Record, class... Fields>
bool write_work(Encoder& out, Tag tag, const Record& work, Fields... fields) {
  return write_timed(out, tag, work, Correlation{work.correlationId}, work.deviceId, work.streamId, fields...,
                     work.graphNodeId);
}

std::uint32_t name_number(Encoder& out, const char* name) { return out.text(name != nullptr ? name : "unknown"); }

bool write_kernel(Encoder& out, const CUpti_ActivityKernel9& kernel) {
  const auto natural = [](std::int32_t value) { return static_cast<std::uint32_t>(value); };
  return write_work(
      out, Tag::kLaunch, kernel,
      out.kernel({name_number(out, kernel.name), natural(kernel.gridX), natural(kernel.gridY), natural(kernel.gridZ),
                  natural(kernel.blockX), natural(kernel.blockY), natural(kernel.blockZ), kernel.registersPerThread,
                  natural(kernel.staticSharedMemory + kernel.dynamicSharedMemory), kernel.localMemoryPerThread}));
}

template <class Copy>
bool write_copy(Encoder& out, const Copy& copy) {
  return is_recorders_stream(copy.streamId) ||
         write_work(out, Tag::kCopy, copy, copy.bytes, copy.copyKind, copy.srcKind, copy.dstKind);
}

bool write_unified_memory(Encoder& out, const CUpti_ActivityUnifiedMemoryCounter2& counter) {
  const auto migration = [&](CopyKind kind, std::uint32_t device) {
    // CUPTI's PREFETCH is the driver's own guess after a fault. The program's is USER.
    const bool was_asked_for = counter.flags == CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER;
    return write_timed(out, Tag::kMigration, counter, device, counter.value, kind, was_asked_for);
  };
  switch (counter.counterKind) {
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD:
      return migration(CopyKind::kHostToDevice, counter.dstId);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH:
      return migration(CopyKind::kDeviceToHost, counter.srcId);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD:
      return migration(CopyKind::kPeerToPeer, counter.dstId);
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT:
      out.write(Tag::kPageFaults, Time{counter.start}, counter.value, 0);
      return true;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT:
      out.write(Tag::kPageFaults, Time{counter.start}, 0, 1);  // Its value is an address, not a count.
      return true;
    default:
      return true;
  }
}

void write_overhead(Encoder& out, const CUpti_ActivityOverhead3& overhead) {
  // A full command buffer is the program running ahead of the GPU, which it does untraced too. Buffers are
  // flushed on threads that are not the program's.
  if (overhead.overheadKind == CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL ||
      overhead.overheadKind == CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH)
    return;
  const bool is_start_up = overhead.overheadKind == CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER ||
                           overhead.overheadKind == CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING ||
                           overhead.overheadKind == CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING;
  const bool has_thread = overhead.objectKind == CUPTI_ACTIVITY_OBJECT_THREAD;
  write_timed(out, Tag::kOverhead, overhead, has_thread ? overhead.objectId.pt.threadId : 0, is_start_up);
}

void write_device(Encoder& out, const CUpti_ActivityDevice5& device) {
  if (device.isCudaVisible == 0) return;
  out.write(Tag::kDevice, device.id, name_number(out, device.name), device.computeCapabilityMajor,
            device.computeCapabilityMinor, device.numMultiprocessors,
            device.maxWarpsPerMultiprocessor * device.numThreadsPerWarp, device.globalMemorySize, device.l2CacheSize,
            device.globalMemoryBandwidth, device.coreClockRate);
}

// The records that are facts rather than work.
void write_fact(Encoder& out, const CUpti_Activity& activity) {
  switch (activity.kind) {
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return write_overhead(out, as<CUpti_ActivityOverhead3>(activity));
    case CUPTI_ACTIVITY_KIND_DEVICE:
      return write_device(out, as<CUpti_ActivityDevice5>(activity));
    case CUPTI_ACTIVITY_KIND_CONTEXT: {
      const auto& context = as<CUpti_ActivityContext>(activity);
      return out.write(Tag::kContext, context.contextId, context.deviceId, context.nullStreamId);
    }
    case CUPTI_ACTIVITY_KIND_STREAM: {
      const auto& stream = as<CUpti_ActivityStream>(activity);
      return out.write(Tag::kStream, stream.contextId, stream.streamId,
                       stream.flag & CUPTI_ACTIVITY_STREAM_CREATE_MASK);
    }
    default:
      return;
  }
}

}  // namespace

bool encode_activity(Encoder& out, const CUpti_Activity& activity) {
  switch (activity.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return write_kernel(out, as<CUpti_ActivityKernel9>(activity));
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return write_copy(out, as<CUpti_ActivityMemcpy5>(activity));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return write_copy(out, as<CUpti_ActivityMemcpyPtoP4>(activity));
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return write_work(out, Tag::kFill, as<CUpti_ActivityMemset4>(activity),
                        as<CUpti_ActivityMemset4>(activity).bytes);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return write_unified_memory(out, as<CUpti_ActivityUnifiedMemoryCounter2>(activity));
    default:
      write_fact(out, activity);
      return true;
  }
}

}  // namespace hotwarp::trace
