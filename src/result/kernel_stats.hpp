#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pattern.hpp"
#include "model/kernels/kernel_class.hpp"
#include "model/kernels/kernel_name.hpp"
#include "result/finding.hpp"
#include "result/listing.hpp"

namespace hotwarp::inline result {

enum class KernelBound { kMemory, kCompute, kLatency, kLaunch, kOccupancy, kUnknown };

std::string_view to_string(KernelBound bound);

// A part of a whole: a stall reason among all stalls, or a hardware unit's busy time within the kernel's.
struct Share {
  std::string name;
  double pct = 0;
};

struct Roofline {
  std::string precision;  // "fp32" or "fp64", whichever is nearer its peak.
  double flop_per_byte = 0, flop_per_s = 0, peak_flop_per_s = 0, peak_bytes_per_s = 0;
};

struct HotLine {
  SourceLocation location;
  double samples_pct = 0;  // Of the kernel's warp samples.
  std::string stall;       // The commonest reason there.
};

// Each is a mean over the profiled launches, weighted by time.
struct KeyFigures {
  std::optional<double> sm_pct, memory_pct, dram_pct, l2_pct, l1_pct;
  std::optional<double> occupancy_pct, theoretical_occupancy_pct;
  std::optional<double> ipc, l1_hit_pct, l2_hit_pct;
};

// A cause that could be neither shown nor ruled out.
struct Unchecked {
  Cause cause;
  std::vector<std::string> missing;  // The counters that its rule needs.
};

// The least that a launch must do, and how long that takes.
struct Ceiling {
  double bytes = 0, flops = 0;
  double time_share = 1;  // Of the launch's time as it is.
  bool is_exact = false;  // The bytes are its footprint. Otherwise they are what DRAM moved, which may be more.
};

// The instructions of one line that touch memory in one way.
struct AccessRow {
  std::optional<SourceLocation> location;
  MemoryAccess memory;
  double requests = 0;
  std::optional<std::int64_t> lane_stride_bytes = {};
  double units = 0, ideal_units = 0;  // For each request: sectors, or passes over shared memory.
};

struct ArrayRow {
  double bytes = 0, read_bytes = 0, written_bytes = 0;
  double requested_bytes = 0;  // By loads, so that more than were read is reuse.
  int number = 0;              // The same in every kernel that touches it.
};

// What the access pass says about a kernel.
struct AccessStudy {
  bool is_whole = true;  // Otherwise the arrays' bytes are only a part, and nothing is known to be independent.
  std::vector<AccessRow> rows = {};  // Costliest first.
  std::vector<ArrayRow> arrays = {};
  std::map<std::string, double> feeds = {};  // The bytes that it writes and a later kernel reads, by that one's name.
  // For each kernel that was recorded, itself too: must they keep their order?
  std::map<std::string, bool> depends_on = {};
};

// What counters and accesses say about a kernel. Without any, it is empty and the bound is unknown.
struct CounterStudy {
  std::uint64_t profiled_launches = 0;
  std::optional<double> profiled_mean_ns;  // Under ncu, which replays with cold caches.
  KernelBound bound = KernelBound::kUnknown;
  std::string bound_reason;
  KeyFigures figures;
  std::string occupancy_limiter;          // "registers", "shared memory", "block size", "barriers" or none.
  std::vector<Share> stalls;              // Largest first.
  std::vector<Share> units;               // Busiest first.
  std::map<std::string, double> metrics;  // The key counters, by exact name.
  std::vector<std::string> missing;       // The key counters that were not collected.
  std::optional<Roofline> roofline;
  std::vector<HotLine> hot_lines;
  std::vector<Flaw> flaws;  // Largest saving first.
  std::vector<Unchecked> unchecked;
  std::optional<Ceiling> ceiling;
  std::shared_ptr<const AccessStudy> accesses;
  std::shared_ptr<const Listing> listing;
};

// The launches of a kernel that share one shape.
struct ShapeStats {
  KernelLaunch launch;
  std::uint64_t launches = 0;
  Tally time = {};                           // Of the launches with a known duration.
  std::map<StagePath, Nanos> stage_ns = {};  // By the launching stage; an empty path is outside all.
  CounterStudy counters = {};
};

struct KernelStats : CounterStudy, KernelClass {
  std::string name, short_name;
  std::vector<std::string> full_names;
  std::string launched_by;  // The framework operator that launched most of it.
  std::uint64_t launches = 0;
  Tally time;
  std::vector<ShapeStats> shapes;  // Longest total first.
  StagePath stage;                 // Where most of its time was launched.
  bool stage_is_guessed = false;   // Matched by name, for want of NVTX.
  std::optional<std::int64_t> registers_per_thread;
  std::optional<SourceLocation> source_hint;
  std::vector<std::string> optimization_hints;

  bool matches(const Pattern& pattern) const {
    const auto is_match = [&](const std::string& spelling) { return pattern.found_in(spelling); };
    return is_meant_by(pattern, name) || std::any_of(full_names.begin(), full_names.end(), is_match);
  }
  // Sets its class from its launches. It needs a shape.
  void classify() {
    const auto known = std::ranges::find_if(shapes, [](const ShapeStats& one) { return one.launch.owner.has_value(); });
    KernelLaunch launch = (known == shapes.end() ? shapes.front() : *known).launch;
    launch.launched_by = launched_by;
    static_cast<KernelClass&>(*this) = model::classify(launch);
  }
  std::optional<Nanos> total_ns() const { return time.count > 0 ? std::optional(time.total_ns) : std::nullopt; }
};

}  // namespace hotwarp::inline result
