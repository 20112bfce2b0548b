// Hardware counters of profiled launches.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/basics.hpp"
#include "model/kernels/kernel_code.hpp"
#include "model/kernels/metric_names.hpp"
#include "model/stage_name.hpp"
#include "model/string_pool.hpp"

namespace hotwarp::inline model {

// Values by Nsight Compute's metric name, in base units (ns, byte, Hz, percent). An absent value is not stored.
class Metrics {
 public:
  // The launches of one file share their names.
  explicit Metrics(std::shared_ptr<StringPool> names = std::make_shared<StringPool>()) : names_(std::move(names)) {}

  // Replaces an earlier value; ignores NaN and infinities.
  void set(std::string_view name, double value) { set(names_->intern(name), value); }
  void set(std::uint32_t name_id, double value);

  std::optional<double> get(std::string_view name) const;
  bool empty() const { return entries_.empty(); }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Entry& entry : entries_) visit((*names_)[entry.name_id], entry.value);
  }

 private:
  struct Entry {
    std::uint32_t name_id;
    double value;
  };

  std::shared_ptr<StringPool> names_;
  std::vector<Entry> entries_;  // Sorted by id.
};

// Per-instruction counters, summed over the instructions of one line.
struct SourceLine {
  SourceLocation location;
  Metrics metrics;
};

struct ProfiledLaunch {
  enum class Kind { kKernel, kRange, kGraph, kEstimate };

  Kind kind = Kind::kKernel;
  KernelLaunch kernel = {};
  Metrics metrics = Metrics();
  std::map<std::string, std::string> text_metrics = {};
  std::uint64_t invocations = 1;               // Above 1 if the metrics are averages over that many launches.
  std::vector<std::string> nvtx_stack = {};    // Outermost first.
  std::map<std::string, double> opcodes = {};  // Warp instructions executed, by opcode.
  std::vector<SourceLine> lines = {};
  KernelCode code = {};  // Only the instructions that ran.

  std::optional<double> duration_ns() const { return metrics.get(metric::kDuration); }
};

// The stage that a launch's NVTX stack names.
StagePath stage_path_of(const ProfiledLaunch& launch);

}  // namespace hotwarp::inline model
