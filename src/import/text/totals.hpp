// The statistics tables of one run, and how they add up to one summary without counting anything twice.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/text/parsing/limits.hpp"
#include "model/runs/profile.hpp"
#include "model/runs/timeline_builder.hpp"

namespace hotwarp::import {

// Where two cover the same work, the earlier one is used.
enum class TableKind : std::uint8_t {
  kKernelsByShape,
  kKernels,
  kApiCalls,
  kTransferTimes,
  kGpuWork,
  kApiAndGpuWork,
  kNvprof,
  kRanges,
  kPushPopRanges,
  kStartEndRanges,
  kProjectedRanges,
  kKernelsByRange,
  kGpuTrace,
  kApiTrace,
  kRangeTrace,
  kLaunchTrace,
  kLaunches,
  kTransferSizes,
  kFaultTotals,
  kFaultsByAddress,
};

// What one table adds up to.
class Totals {
 public:
  explicit Totals(MemoryBudget& memory) : memory_(&memory) {}

  // Always a row of its own: nsys cuts long names, so that different kernels can share one.
  void add_kernel_row(const KernelLaunch& kernel, const Tally& time);
  // These add to the row of that name or kind.
  void add_kernel(const KernelLaunch& kernel, const Tally& time);
  void add_transfer(TransferKind kind, const Tally& time, std::optional<double> bytes);
  void add_call(std::string_view name, const Tally& time);
  void add_stage(std::string_view range, const Tally& host, std::optional<Nanos> gpu_ns = {});
  void add_page_faults(std::uint64_t gpu, std::uint64_t cpu);

  // What tells a row from others, wherever it is quoted.
  void note_row(std::string_view name, std::int64_t start_or_count, Nanos duration_ns, double amount = 0);
  // Whether it has every row of the other.
  bool includes(const Totals& other) const;
  bool is_timed() const { return is_timed_; }

  Summary& summary() { return summary_; }

  std::optional<Notice> caveat;

 private:
  MemoryBudget* memory_;
  Summary summary_;
  std::map<KernelLaunch, std::size_t> kernel_rows_;
  std::map<std::string, std::size_t> call_rows_, stage_rows_;
  mutable std::vector<std::size_t> row_hashes_;  // Sorted when they are compared.
  bool is_timed_ = false;
};

struct RunTables {
  std::map<TableKind, Totals> totals;
  // The rows of nsys's trace tables are events, which go here as well as into their totals.
  std::optional<TimelineBuilder> events;
  std::optional<std::uint64_t> traced_pid;
  bool traces_several_processes = false;
  bool lacks_events = false;  // Some are in the totals only.

  // Whether the two are excerpts of one run's tables. Two real runs never have all their times in common.
  bool is_quoted_in(const RunTables& later) const;
  bool has_same_rows(const RunTables& other) const;
  // Keeps the fuller of each kind of table.
  void absorb(RunTables later);

  // Gives `profile` a timeline if the events cover the run's GPU work, and otherwise a summary.
  void finish(Profile& profile) &&;
};

}  // namespace hotwarp::import
