// The table of causes. A new one is a row here, a file in diagnose/kernel/rules or diagnose/program/rules, and a line
// in docs/causes.md.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <stdexcept>
#include <string_view>

namespace hotwarp::inline result {

class Cause {
 public:
  enum class Kind {
    kKernelCode,  // Holds for a kernel whatever its shape.
    kKernelGrid,  // Holds only for the shape that was profiled.
    kProgram,
    kWaiting,   // Holds the host until the GPU is done, so that each then waits for the other.
    kHostWork,  // Answers only for the idle time that is left without such waits.
    kMemory,    // Its fix saves no time.
    kUnknown,
  };
  // What must have moved if a comparison is to name the cause.
  enum class Sign {
    kOwnCounters,  // Those that its rule gave as evidence.
    kShape,
    kOccupancy,
    kLaunches,
    kPageableTime,
    kCopies,
    kWaits,
    kAllocationTime,
    kIdleTime,
    kMigrations,
    kKernels,
    kKernelTime,
    kFp32MatrixTime,
    kExposedTime,
    kUnoverlappedTime
  };
  struct Row {
    std::string_view name;
    Kind kind;
    Sign sign;
  };
  static constexpr auto kTable = std::to_array<Row>({
      {"uncoalesced", Kind::kKernelCode, Sign::kOwnCounters},
      {"bank_conflicts", Kind::kKernelCode, Sign::kOwnCounters},
      {"small_grid", Kind::kKernelGrid, Sign::kShape},
      {"tail", Kind::kKernelGrid, Sign::kShape},
      {"low_occupancy", Kind::kKernelCode, Sign::kOccupancy},
      {"divergence", Kind::kKernelCode, Sign::kOwnCounters},
      {"fp64", Kind::kKernelCode, Sign::kOwnCounters},
      {"atomics", Kind::kKernelCode, Sign::kOwnCounters},
      {"local_memory", Kind::kKernelCode, Sign::kOwnCounters},
      {"cache_misses", Kind::kKernelCode, Sign::kOwnCounters},
      {"barrier", Kind::kKernelCode, Sign::kOwnCounters},
      {"dependency_stalls", Kind::kKernelCode, Sign::kOwnCounters},
      {"instruction_mix", Kind::kKernelCode, Sign::kOwnCounters},
      {"tensor_cores_unused", Kind::kKernelCode, Sign::kFp32MatrixTime},
      {"missing_reuse", Kind::kKernelCode, Sign::kOwnCounters},
      {"narrow_accesses", Kind::kKernelCode, Sign::kOwnCounters},
      {"reduction", Kind::kKernelCode, Sign::kOwnCounters},
      {"unpipelined", Kind::kKernelCode, Sign::kOwnCounters},
      {"repeated_passes", Kind::kKernelCode, Sign::kOwnCounters},
      {"debug_build", Kind::kKernelCode, Sign::kOwnCounters},
      {"work_per_thread", Kind::kKernelCode, Sign::kOwnCounters},
      {"working_array", Kind::kKernelCode, Sign::kOwnCounters},
      {"separate_compilation", Kind::kKernelCode, Sign::kOwnCounters},
      {"precision", Kind::kProgram, Sign::kKernelTime},
      {"use_library", Kind::kKernelCode, Sign::kKernelTime},
      {"unaligned_sizes", Kind::kProgram, Sign::kKernelTime},
      {"conversions", Kind::kProgram, Sign::kKernelTime},
      {"small_gemms", Kind::kProgram, Sign::kKernels},
      {"graph_breaks", Kind::kWaiting, Sign::kIdleTime},
      {"round_trips", Kind::kWaiting, Sign::kCopies},
      {"needless_copies", Kind::kWaiting, Sign::kCopies},
      {"small_problem", Kind::kProgram, Sign::kShape},
      {"launch_overhead", Kind::kProgram, Sign::kLaunches},
      {"pageable_transfer", Kind::kWaiting, Sign::kPageableTime},
      {"small_transfers", Kind::kProgram, Sign::kCopies},
      {"synchronization", Kind::kWaiting, Sign::kWaits},
      {"allocation", Kind::kWaiting, Sign::kAllocationTime},
      {"no_overlap", Kind::kWaiting, Sign::kUnoverlappedTime},
      {"host_bound", Kind::kHostWork, Sign::kIdleTime},
      {"unified_memory", Kind::kProgram, Sign::kMigrations},
      {"unfused_kernels", Kind::kProgram, Sign::kKernels},
      {"exposed_communication", Kind::kProgram, Sign::kExposedTime},
      {"accumulation", Kind::kProgram, Sign::kLaunches},
      {"checkpointing", Kind::kProgram, Sign::kKernelTime},
      {"out_of_memory", Kind::kMemory, Sign::kAllocationTime},
      {"memory_growth", Kind::kMemory, Sign::kAllocationTime},
      {"unknown", Kind::kUnknown, Sign::kOwnCounters},
  });

  constexpr Cause() = default;  // Unknown.
  // For constants, in which a name that is not in the table does not compile.
  constexpr explicit Cause(std::string_view name) : Cause(named(name)) {
    if (this->name() != name) throw std::invalid_argument("no such cause");
  }
  // A name that a later version adds reads as unknown.
  static constexpr Cause named(std::string_view name) {
    Cause cause;
    for (std::size_t row = 0; row < kTable.size(); ++row) {
      if (kTable[row].name == name) cause.row_ = row;
    }
    return cause;
  }

  constexpr std::string_view name() const { return kTable[row_].name; }
  constexpr Kind kind() const { return kTable[row_].kind; }
  constexpr Sign sign() const { return kTable[row_].sign; }
  constexpr bool is_known() const { return kind() != Kind::kUnknown; }
  constexpr bool is_in_kernel() const { return kind() == Kind::kKernelCode || kind() == Kind::kKernelGrid; }
  auto operator<=>(const Cause&) const = default;

 private:
  std::size_t row_ = kTable.size() - 1;
};

inline std::string_view to_string(Cause cause) { return cause.name(); }

}  // namespace hotwarp::inline result
