// The events of an Nsight Systems SQLite export. Any table may be absent.
#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "base/error.hpp"
#include "base/memo.hpp"
#include "base/text.hpp"
#include "import/nsys/bulk_scan.hpp"
#include "import/nsys/diagnostics.hpp"
#include "import/nsys/machine.hpp"
#include "import/readers.hpp"
#include "model/frame_names.hpp"
#include "model/runs/launchers.hpp"
#include "model/runs/timeline_builder.hpp"

namespace hotwarp::import {
namespace nsys {
namespace {

constexpr std::string_view kCalls = "CUPTI_ACTIVITY_KIND_RUNTIME", kDriverCalls = "CUPTI_ACTIVITY_KIND_DRIVER",
                           kKernels = "CUPTI_ACTIVITY_KIND_KERNEL", kCopies = "CUPTI_ACTIVITY_KIND_MEMCPY",
                           kFills = "CUPTI_ACTIVITY_KIND_MEMSET", kGraphs = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
                           kRanges = "NVTX_EVENTS";
constexpr std::int64_t kNoId = 0xFFFFFFFF;

// Scans start with these columns: the first four on the host, all six on a device.
enum Column { kStart, kEnd, kOwner, kCorrelation, kDevice, kStream, kFirstOwn };

Interval interval(const Row& row) { return {row.integer(kStart), row.integer(kEnd)}; }
std::uint32_t u32_at(const Row& row, int column) { return static_cast<std::uint32_t>(row.integer(column)); }

// The tables are indexed by the numbers of the export's copy kinds and memory kinds.
TransferKind transfer_kind(std::int64_t copy_kind, std::optional<std::int64_t> from, std::optional<std::int64_t> to) {
  constexpr auto kUp = Direction::kHostToDevice, kDown = Direction::kDeviceToHost, kOn = Direction::kDeviceToDevice;
  constexpr std::array kDirections{
      Direction::kUnknown,    kUp, kDown, kUp, kDown, kOn, kOn, kOn, kOn, Direction::kHostToHost,
      Direction::kPeerToPeer, kUp, kDown, kOn};
  constexpr std::array kMemories{MemoryKind::kPageable, MemoryKind::kPinned, MemoryKind::kDevice, MemoryKind::kDevice,
                                 MemoryKind::kManaged,  MemoryKind::kDevice, MemoryKind::kManaged};
  constexpr std::int64_t kFirstMigration = 11;
  if (static_cast<std::uint64_t>(copy_kind) >= kDirections.size()) return {};
  const Direction direction = kDirections[static_cast<std::size_t>(copy_kind)];
  if (copy_kind >= kFirstMigration) return {direction, MemoryKind::kUnified};
  const auto memory = static_cast<std::uint64_t>((direction == kDown ? to : from).value_or(-1));
  return {direction, memory < kMemories.size() ? kMemories[memory] : MemoryKind::kUnknown};
}

struct Process {
  TimelineBuilder builder;
  Memo<1, std::uint16_t> functions = {};
  Memo<1, Index> range_names = {};
  Memo<11, Index> kernels = {};

  std::uint16_t thread(const Row& row) { return builder.thread(row.integer(kOwner) & kIdMask); }
  Index stream(const Row& row) { return builder.stream(u32_at(row, kDevice), u32_at(row, kStream)); }
};

class ExportReader {
 public:
  ExportReader(const std::string& path, const ImportOptions& options) : database_(path), options_(options) {}

  Profile read() && {
    refuse_nvprof();
    read_calls(kCalls);
    read_calls(kDriverCalls);
    read_kernels();
    read_transfers();
    read_graphs();
    if (processes_.empty()) refuse_without_cuda();
    read_sync_targets();
    read_ranges();
    read_mpi_calls();
    read_overheads();
    read_page_faults();

    Profile profile{.inputs = {{.formats = {{"nsys-sqlite", Tool::kNsightSystems}}}}};
    for (auto& [key, process] : processes_)
      read_launchers(key, profile.timelines.emplace_back(std::move(process.builder).finish(profile.notices)));
    for (Timeline& timeline : profile.timelines) read_stream_kinds(timeline);
    profile.environment = read_environment(database_, profile.timelines);
    const Notices diagnostics = read_diagnostics(database_, profile.timelines);
    profile.notices.insert(profile.notices.begin(), diagnostics.begin(), diagnostics.end());
    return profile;
  }

 private:
  // nvprof's tables have the same names, but other columns.
  void refuse_nvprof() const {
    if (database_.has("StringIds") || !database_.has("StringTable") ||
        !(database_.has(kCalls) || database_.has(kKernels)))
      return;
    throw Error("this is a database of nvprof or the Visual Profiler, which hotwarp does not read",
                "Run `nvprof --import-profile FILE --log-file summary.txt` and pass summary.txt, or trace the program "
                "with `hotwarp profile -- PROGRAM`.");
  }

  [[noreturn]] void refuse_without_cuda() const {
    if (!database_.has("StringIds")) {
      throw Error("this SQLite file is not an Nsight Systems export",
                  "Make one with `nsys export --type sqlite REPORT.nsys-rep`.");
    }
    throw Error("this Nsight Systems export holds no CUDA activity",
                "Check that the program uses the GPU and that nsys is as new as the driver, then trace it with "
                "`nsys profile --trace cuda,nvtx PROGRAM` or `hotwarp profile -- PROGRAM`.");
  }

  // A process that never touched CUDA, such as a data loader, gets no timeline. A row without an owner goes to the
  // first.
  Process* known_process(const Row& row) {
    const std::int64_t key = row.integer(kOwner) >> kIdBits;
    const auto found = key == 0 ? processes_.begin() : processes_.find(key);
    return found == processes_.end() ? nullptr : &found->second;
  }

  Process& process(const Row& row) {
    Process* known = known_process(row);
    return known != nullptr ? *known : add_process(row.integer(kOwner) >> kIdBits);
  }

  Process& add_process(std::int64_t key) {
    Process process{TimelineBuilder(read_process(database_, key), options_.range)};
    if (processes_.empty()) {  // Usually the only one. Pages that it does not fill are never touched.
      const auto rows = [&](auto... tables) {
        return (database_.row_ids(tables).value_or(RowIds()).rows_at_most + ...);
      };
      process.builder.reserve(rows(kCalls, kDriverCalls), rows(kKernels, kCopies, kFills, kGraphs), rows(kRanges));
    }
    return processes_.emplace(key, std::move(process)).first->second;
  }

  Index range_name(Process& owner, std::int64_t string_id) const {
    return owner.range_names.get({string_id}, [&] { return owner.builder.range_name(database_.string(string_id)); });
  }

  void read_calls(std::string_view table) {
    constexpr int kName = kDevice;
    scanner_.scan(table, {"start", "end", "globalTid", "correlationId", "nameId"}, [&](const Row& row) {
      Process& owner = process(row);
      const std::int64_t name = row.integer(kName);
      const auto function = owner.functions.get({name}, [&] { return owner.builder.function(database_.string(name)); });
      owner.builder.add_call(interval(row), function, owner.thread(row), u32_at(row, kCorrelation));
    });
  }

  void read_kernels() {
    enum { kName = kFirstOwn, kGrid, kBlock = kGrid + 3, kRegisters = kBlock + 3, kStatic, kDynamic, kLocal, kMangled };
    const Columns columns{"start",
                          "end",
                          "globalPid",
                          "correlationId",
                          "deviceId",
                          "streamId",
                          "demangledName|shortName",
                          "gridX",
                          "gridY",
                          "gridZ",
                          "blockX",
                          "blockY",
                          "blockZ",
                          "registersPerThread",
                          "staticSharedMemory",
                          "dynamicSharedMemory",
                          "localMemoryPerThread",
                          "mangledName"};
    const auto describe = [&](const Row& row) {
      const auto extent = [&](int x) { return Dim3{u32_at(row, x), u32_at(row, x + 1), u32_at(row, x + 2)}; };
      KernelLaunch launch{.full_name = database_.string(row.integer(kName)),
                          .mangled_name = row.optional(kMangled) ? database_.string(row.integer(kMangled)) : "",
                          .registers_per_thread = row.optional(kRegisters),
                          .local_bytes_per_thread = row.optional(kLocal)};
      if (row.optional(kGrid)) launch.shape = {extent(kGrid), extent(kBlock)};
      if (row.optional(kStatic))
        launch.shared_bytes_per_block = std::int64_t{u32_at(row, kStatic)} + u32_at(row, kDynamic);
      return launch;
    };
    scanner_.scan(kKernels, columns, [&](const Row& row) {
      Process& owner = process(row);
      decltype(owner.kernels)::Key facts;
      for (std::size_t i = 0; i < facts.size(); ++i) facts[i] = row.integer(kName + static_cast<int>(i));
      const Index kernel = owner.kernels.get(facts, [&] { return owner.builder.kernel(describe(row)); });
      owner.builder.add_kernel(interval(row), kernel, owner.stream(row), u32_at(row, kCorrelation));
    });
  }

  void read_transfers() {
    enum { kBytes = kFirstOwn, kCopyKind, kFrom, kTo, kMigrationCause };
    constexpr std::int64_t kAskedFor = 1;  // A prefetch, rather than a page fault.
    const Columns columns{"start", "end",      "globalPid", "correlationId", "deviceId",      "streamId",
                          "bytes", "copyKind", "srcKind",   "dstKind",       "migrationCause"};
    for (const std::string_view table : {kCopies, kFills}) {
      scanner_.scan(table, columns, [&](const Row& row) {
        const TransferKind kind = table == kFills
                                      ? TransferKind{Direction::kFill, MemoryKind::kDevice}
                                      : transfer_kind(row.integer(kCopyKind), row.optional(kFrom), row.optional(kTo));
        const Transfer transfer{static_cast<std::uint64_t>(row.integer(kBytes)), kind,
                                row.integer(kMigrationCause) == kAskedFor};
        Process& owner = process(row);
        owner.builder.add_transfer(interval(row), transfer, owner.stream(row), u32_at(row, kCorrelation));
      });
    }
  }

  void read_graphs() {
    const Columns columns{"start", "end", "globalPid", "correlationId", "deviceId", "streamId", "graphId"};
    scanner_.scan(kGraphs, columns, [&](const Row& row) {
      Process& owner = process(row);
      owner.builder.add_graph(interval(row), u32_at(row, kFirstOwn), owner.stream(row), u32_at(row, kCorrelation));
    });
  }

  // The tables' own type codes differ between versions, so the kind of wait is taken from the call.
  void read_sync_targets() {
    const Columns columns{"start", "end", "globalPid", "correlationId", "deviceId", "streamId", "eventId"};
    for (const char* table : {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", "CUPTI_ACTIVITY_KIND_CUDA_EVENT"}) {
      scanner_.scan(table, columns, [&](const Row& row) {
        const auto has = [&](int column) { return row.optional(column) && u32_at(row, column) != kNoId; };
        Process* owner = known_process(row);
        if (owner == nullptr) return;
        owner->builder.add_sync_target(
            u32_at(row, kCorrelation), has(kStream) ? owner->stream(row) : kNoIndex,
            has(kFirstOwn) ? std::optional<std::uint64_t>(u32_at(row, kFirstOwn)) : std::nullopt);
      });
    }
  }

  void read_ranges() {
    enum { kType = kCorrelation, kText, kTextId };
    constexpr std::int64_t kPushPop = 59, kStartEnd = 60, kImportedPushPop = 70, kImportedStartEnd = 71;
    scanner_.scan(kRanges, {"start", "end", "globalTid", "eventType", "text", "textId"}, [&](const Row& row) {
      const std::int64_t type = row.optional(kType).value_or(kPushPop);
      const bool is_start_end = type == kStartEnd || type == kImportedStartEnd;
      Process* owner = is_start_end || type == kPushPop || type == kImportedPushPop ? known_process(row) : nullptr;
      if (owner == nullptr) return;
      const auto id = row.optional(kTextId);
      const Index name = id ? range_name(*owner, *id) : owner->builder.range_name(row.text(kText));
      owner->builder.add_range(row.integer(kStart), row.optional(kEnd), name, owner->thread(row));
    });
  }

  // As ranges, which is how older versions export them. A wait for several requests has a row for each.
  void read_mpi_calls() {
    constexpr int kName = kCorrelation;
    for (const char* table :
         {"MPI_COLLECTIVES_EVENTS", "MPI_P2P_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS"}) {
      std::optional<std::pair<Nanos, std::int64_t>> previous;
      scanner_.scan(table, {"start", "end", "globalTid", "textId"}, [&](const Row& row) {
        const std::pair call(row.integer(kStart), row.integer(kOwner));
        Process* owner = known_process(row);
        if (owner == nullptr || std::exchange(previous, call) == call) return;
        const Index name = range_name(*owner, row.integer(kName));
        owner->builder.add_range(row.integer(kStart), row.optional(kEnd), name, owner->thread(row));
      });
    }
  }

  void read_overheads() {
    constexpr int kName = kCorrelation;
    Memo<1, std::string> names;
    for (const char* table : {"PROFILER_OVERHEAD", "CUPTI_ACTIVITY_KIND_OVERHEAD"}) {
      scanner_.scan(table, {"start", "end", "globalTid", "nameId"}, [&](const Row& row) {
        const std::string& name = names.get({row.integer(kName)}, [&] { return database_.string(row.integer(kName)); });
        Process* owner = known_process(row);
        if (owner == nullptr || contains(name, "Command Buffer Full")) return;  // That is the program's own wait.
        const bool is_start_up = contains_any(name, {"Loading", "JIT", "Compil"});
        owner->builder.add_overhead(interval(row), is_start_up ? Overhead::Kind::kStartUp : Overhead::Kind::kProfiler,
                                    owner->thread(row));
      });
    }
  }

  void read_page_faults() {
    constexpr int kCount = kCorrelation;
    const Columns columns{"start", "end", "globalPid", "numberOfPageFaults"};
    scanner_.scan("CUDA_UM_GPU_PAGE_FAULT_EVENTS", columns, [&](const Row& row) {
      if (Process* owner = known_process(row)) owner->builder.add_page_faults(u32_at(row, kCount), 0);
    });
    scanner_.scan("CUDA_UM_CPU_PAGE_FAULT_EVENTS", columns, [&](const Row& row) {
      if (Process* owner = known_process(row)) owner->builder.add_page_faults(0, 1);
    });
  }

  // `--cudabacktrace` keeps a stack only for slow calls. That tells whose a kernel is, but would mislead about loops.
  void read_launchers(std::int64_t process_key, Timeline& timeline) {
    constexpr std::string_view kStacks = "CUDA_CALLCHAINS";
    if (!database_.row_ids(kStacks)) return;
    std::map<std::int64_t, std::map<std::int64_t, Index, std::greater<>>> stacks;  // Outermost frame first.
    Memo<2, Index> frames;
    for (Rows row = database_.scan(kStacks, {"id", "stackDepth", "symbol", "module", "unresolved"}); row.next();) {
      const std::int64_t symbol = row.integer(4) != 0 ? -1 : row.integer(2);
      stacks[row.integer(0)][row.integer(1)] = frames.get({symbol, row.integer(3)}, [&] {
        return timeline.sites.frame({.kind = Frame::Kind::kNative,
                                     .function = function_name(database_.string(symbol)),
                                     .module = database_.string(row.integer(3))});
      });
    }
    for (Rows call = database_.scan(kCalls, {"callchainId", "globalTid", "correlationId"}); call.next();) {
      if (!call.optional(0) || call.integer(1) >> kIdBits != process_key) continue;
      Index site = kNoIndex;
      for (const auto& [depth, frame] : stacks[call.integer(0)]) site = timeline.sites.site(site, frame);
      timeline.site_by_correlation.emplace_back(static_cast<std::uint32_t>(call.integer(2)), site);
    }
    std::ranges::sort(timeline.site_by_correlation);
    name_launchers(timeline);
    timeline.sites = {}, timeline.site_by_correlation = {};
  }

  void read_stream_kinds(Timeline& timeline) {
    constexpr std::array kKinds{Stream::Kind::kUnknown, Stream::Kind::kBlocking, Stream::Kind::kNonBlocking,
                                Stream::Kind::kDefault};
    std::unordered_map<std::uint64_t, Stream::Kind> kinds;
    scanner_.scan("TARGET_INFO_CUDA_STREAM", {"processId", "streamId", "flag"}, [&](const Row& row) {
      if (row.integer(0) == timeline.process.pid && u32_at(row, 2) < kKinds.size())
        kinds[u32_at(row, 1)] = kKinds[u32_at(row, 2)];
    });
    for (Stream& stream : timeline.streams) stream.kind = kinds[stream.id];
  }

  Database database_;
  BulkScanner scanner_{database_};
  const ImportOptions& options_;
  std::map<std::int64_t, Process> processes_;
};

}  // namespace
}  // namespace nsys

bool is_sqlite(std::string_view head) { return head.starts_with("SQLite format 3"); }

Profile read_nsys_export(const std::string& path, const ImportOptions& options) {
  return nsys::ExportReader(path, options).read();
}

}  // namespace hotwarp::import
