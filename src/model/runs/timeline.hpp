// What one process did, and when. Events are small and flat, since traces hold tens of millions of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/api_role.hpp"
#include "model/basics.hpp"
#include "model/call_sites.hpp"
#include "model/kernels/kernel_class.hpp"
#include "model/memory.hpp"
#include "model/string_pool.hpp"

namespace hotwarp::inline model {

struct Interval {
  Nanos start = 0, end = 0;

  Nanos duration() const { return end - start; }
};

struct ApiCall : Interval {
  std::uint32_t correlation = 0;
  std::uint16_t function = 0;  // In Timeline::functions.
  std::uint16_t thread = 0;    // In Timeline::threads.
};

// A memory pool serves a call from what it holds in a few microseconds, even when traced. Mapping pages takes longer.
constexpr Nanos kPoolHitNs = 20'000;

struct ApiFunction {
  std::string name;
  ApiRole role = ApiRole::kOther;
};

// Work on a device.
struct GpuOp : Interval {
  enum class Kind : std::uint8_t { kKernel, kTransfer, kGraph };

  Index call = kNoIndex;  // The call that launched it, if that was traced.
  Index what = 0;         // In Timeline::kernels or Timeline::transfers, or the id of a graph traced as a whole.
  Index stream = 0;       // In Timeline::streams.
  Kind kind = Kind::kKernel;
  Index node_site : 24 = 0;  // Where this node of a graph was captured, plus one.
};

struct Transfer {
  std::uint64_t bytes = 0;
  TransferKind kind = {};
  bool prefetched = false;  // A migration that the program asked for, rather than a fault.
};

struct Stream {
  enum class Kind : std::uint8_t { kUnknown, kDefault, kBlocking, kNonBlocking };

  std::uint32_t device = 0;
  std::uint64_t id = 0;
  Kind kind = Kind::kUnknown;
};

// The stream and the event that a call records, waits for or synchronises with.
struct SyncTarget {
  Index call = kNoIndex;
  Index stream = kNoIndex;
  std::optional<std::uint64_t> event = {};
};

// An NVTX range or a framework's annotation.
struct Range : Interval {
  Index name = 0;  // In Timeline::range_names.
  std::uint16_t thread = 0;
  bool was_left_open = false;  // Its end is only that of the trace.
};

// Host time that is not the program's own recurring work.
struct Overhead : Interval {
  enum class Kind : std::uint8_t { kProfiler, kStartUp, kStopped };  // The last follows cudaProfilerStop.

  Kind kind = Kind::kProfiler;
  std::uint16_t thread = 0;
};

// Where a thread was between two calls.
struct HostSample {
  Nanos time = 0;
  Index site = 0;
  std::uint16_t thread = 0;
};

// What torch.compile says of a line.
struct CompilerNote {
  bool is_recompile = false;  // Otherwise it is a graph break.
  Index site = kNoIndex;
  std::string reason;
  Nanos ns = 0;  // What compiling again took.
};

// A launch or a wait, as hotwarp's tracer still notes it while it is detached.
struct UntracedCall {
  enum class Kind : std::uint8_t { kKernel, kGraph, kWait };

  Nanos time = 0;
  Index name = 0;  // A kernel's, mangled, in OwnTracing::untraced_call_names.
  Kind kind = Kind::kKernel;
};

// What only hotwarp's own tracer records.
struct OwnTracing {
  bool can_detach = false;
  std::vector<Interval> pauses = {};  // The last has no end if the trace stops while the program goes on.
  std::vector<UntracedCall> untraced_calls = {};
  StringPool untraced_call_names = {};
  std::vector<Interval> detailed = {};  // Slowed by the recording of shapes and memory.
  std::vector<Interval> hooked = {};    // In which hotwarp read the first steps' data, or recorded a launch.
  // Sorted correlation ids of the copies that always moved the same bytes, of memory that no work was given.
  std::vector<std::uint32_t> idle_copies = {};
};

struct ProcessId {
  std::string host = {};
  std::int64_t pid = 0;
  std::optional<std::int64_t> rank = {};
  std::string name = {};
};

// Made by TimelineBuilder. Every list of events is sorted by start; of two ranges, the enclosing one comes first.
struct Timeline {
  ProcessId process;

  std::vector<ApiCall> calls;  // Outermost calls only, so those of one thread never overlap.
  std::vector<GpuOp> ops;
  std::vector<Range> ranges;
  std::vector<Overhead> overheads;
  std::vector<SyncTarget> sync_targets;  // Sorted by call.
  std::uint64_t gpu_page_faults = 0, cpu_page_faults = 0;
  std::optional<OwnTracing> own_tracing;

  CallSites sites;
  // Sorted. It is kept apart from the calls, since most traces have no sites.
  std::vector<std::pair<std::uint32_t, Index>> site_by_correlation;
  std::vector<HostSample> samples;
  std::vector<MemoryHistory> memory;  // One for each GPU.
  std::vector<CompilerNote> compiler_notes;

  std::vector<ApiFunction> functions;
  std::vector<KernelLaunch> kernels;
  std::vector<KernelClass> classes;  // One for each kernel.
  std::vector<Transfer> transfers;
  std::vector<Stream> streams;
  std::vector<std::int64_t> threads;  // System thread ids.
  StringPool range_names;

  std::vector<Interval> pauses() const { return own_tracing ? own_tracing->pauses : std::vector<Interval>(); }
  ApiRole role(const ApiCall& call) const { return functions[call.function].role; }
  const Transfer* transfer(const GpuOp& op) const {
    return op.kind == GpuOp::Kind::kTransfer ? &transfers[op.what] : nullptr;
  }
  bool is_migration(const GpuOp& op) const {
    return op.kind == GpuOp::Kind::kTransfer && transfers[op.what].kind.memory == MemoryKind::kUnified;
  }
};

}  // namespace hotwarp::inline model
