// The file that the tracer writes for each process.
//
// After the magic and a version byte come records: a tag byte, a length and that many bytes. A record holds numbers
// as varints, and may end in text. The file only grows, so one that is cut short is whole up to its last record.
// Readers skip tags that they do not know and fields past those they know.
//
// Texts, kernels and sites are numbered from 0 in the order of their records. A `time` (CLOCK_MONOTONIC, in ns) and a
// `correlation` are zigzag differences from the last of their kind, so new tags must not use them.
// A `span` is a time and a duration. A site is a frame and the site that called it, so a call names its whole stack.
#pragma once

#include <cstdint>
#include <string_view>

namespace hotwarp::trace {

constexpr std::string_view kMagic = "\x89hotwarp-trace\n";
constexpr std::uint8_t kVersion = 1;
constexpr std::string_view kExtension = ".hwtrace";
// What a thread does in these ranges is none of the program's work. hotwarp_first_steps.py opens the first.
constexpr std::string_view kFirstStepsRange = "hotwarp: first steps", kRecordingRange = "hotwarp: recording";
constexpr std::size_t kLongestText = 1U << 20U;

enum class Tag : std::uint8_t {
  kText = 1,        // the text itself
  kProcess,         // pid, rank + 1 or 0, host text, name text
  kCupti,           // CUPTI's version, the driver's CUDA version, whether it can detach (absent before it could)
  kDevice,          // id, name text, major, minor, SMs, threads per SM, memory bytes, L2 bytes, DRAM kB/s, clock kHz
  kContext,         // context, device, its default stream
  kStream,          // context, stream, StreamFlag
  kKernel,          // mangled name text, grid x y z, block x y z, registers, shared bytes, local bytes
  kLaunch,          // span, correlation, device, stream, kernel, graph node or 0
  kCopy,            // span, correlation, device, stream, bytes, CopyKind, source Memory, target Memory, graph node or 0
  kFill,            // span, correlation, device, stream, bytes, graph node or 0
  kMigration,       // span, device, bytes, CopyKind, whether the program asked for it
  kPageFaults,      // time, on the GPU, on the CPU
  kCall,            // span, correlation, thread, name text, site + 1 or 0
  kSyncTarget,      // correlation, context, stream + 1 or 0, event + 1 or 0
  kOverhead,        // span, thread, whether it is start-up rather than the tracer's own
  kPush,            // time, thread, domain, name text
  kPop,             // time, thread, domain
  kRangeStart,      // time, thread, range id, name text
  kRangeEnd,        // time, range id
  kProfilerStart,   // time, correlation, thread
  kProfilerStop,    // time
  kLoss,            // records that CUPTI dropped, records without times
  kProblem,         // the text itself: why some or all of the run is missing
  kEnd,             // nothing; the process is ending in good order
  kNewContext,      // time, thread: the call that is under way there has just made a context
  kAttach,          // ns on the clock: CUDA's work is traced from here. Absent if it is from the start
  kDetach,          // ns on the clock: it no longer is
  kUntracedCall,    // ns since the last untraced call or since 0, Untraced call, name text: what is still noted while
                    // detached
  kPythonSite,      // caller + 1 or 0, file text, function text, line
  kNativeSite,      // caller + 1 or 0, the path text and build id text of its module, the return address within that
  kBackwardSite,    // caller + 1 or 0, the mangled type text of an autograd node. Its caller is the forward pass's line
  kNoSites,         // the text itself: why stacks lack some frames
  kGraphNode,       // node, the node that it is a copy of or 0, site + 1 or 0, thread
  kSample,          // ns on the clock, thread, site + 1: where that thread was between two calls
  kDetailStart,     // ns on the clock: from here, PyTorch's operators open ranges that name their inputs' sizes
  kDetailEnd,       // ns on the clock
  kMemoryPeak,      // text that earlier tracers wrote: the bytes at the peak, then rows of bytes and their frames
  kGeneratedLines,  // the text itself, as pytorch_detail.py describes it
  // hotwarp appends these while the program's files are still at hand. Texts are given as a length and that many bytes.
  kSymbol,  // module path, return address, function, source file, line. One for each inlined call, outermost first
  kSource,  // a source file's path, and then its content
  // The tracer's again.
  kIdleCopy,    // CUPTI's correlation id, buffer: as far as is known, it moved the same bytes and no work uses them
  kUsedBuffer,  // buffer: that was not so, for any of its copies
  kMemory,      // the next part of the text that hotwarp_memory.py describes
  kCompiler,    // the text itself, as pytorch_detail.py describes it
};

enum class UntracedCall : std::uint8_t { kKernel, kGraph, kWait };

// These three have CUPTI's values.
enum class StreamFlag : std::uint8_t { kUnknown, kBlocking, kNonBlocking, kDefault };
enum class Memory : std::uint8_t { kUnknown, kPageable, kPinned, kDevice, kArray, kManaged, kSymbol, kManagedSymbol };
enum class CopyKind : std::uint8_t {
  kUnknown,
  kHostToDevice,
  kDeviceToHost,
  kHostToArray,
  kArrayToHost,
  kArrayToArray,
  kArrayToDevice,
  kDeviceToArray,
  kDeviceToDevice,
  kHostToHost,
  kPeerToPeer,
};

}  // namespace hotwarp::trace
