// Where the time of a process goes. schemas/analysis-1.schema.json defines each figure.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "model/summary.hpp"
#include "result/kernel_stats.hpp"

namespace hotwarp::inline result {

// What the run's time was measured by. Different bases never compare.
enum class TimeBasis { kWall, kTimeline, kStageTimers, kApiTotal, kKernelSum };

std::string_view to_string(TimeBasis basis);

// Time in which NCCL kernels or MPI calls were under way: a union. It includes waiting for other ranks.
struct Communication {
  Nanos exposed_ns = 0;   // No other kernel ran.
  Nanos hidden_ns = 0;    // One did.
  Nanos gpu_idle_ns = 0;  // The part of the exposed time in which the GPU did nothing at all: MPI calls alone.
};

struct DeviceTime {
  std::uint32_t device = 0;
  Nanos busy_ns = 0, idle_ns = 0, kernel_ns = 0, transfer_ns = 0;
  std::optional<Communication> communication = {};
};

// How the tracer's cost is known: from steps timed in the same process, from a run without it, or from its usual cost.
enum class UntracedBasis { kDetached, kSecondRun, kEstimated };
std::string_view to_string(UntracedBasis basis);

struct TimeBreakdown {
  TimeBasis basis = TimeBasis::kKernelSum;
  std::optional<Nanos> span_ns;
  std::optional<Nanos> startup_ns;        // One-time set-up and tear-down, left out of a timeline's span.
  std::optional<Nanos> paused_ns;         // Also left out: the tracer was detached, to time steps without it.
  std::optional<Nanos> untraced_span_ns;  // The span less the tracer's cost.
  std::optional<UntracedBasis> untraced_basis;
  std::optional<Nanos> gpu_busy_ns, idle_ns;
  std::optional<Nanos> kernel_ns, graph_ns, transfer_ns, api_ns, sync_ns;  // Sums, which may overlap.
  std::optional<Communication> communication;                              // Only where there is some.
  std::vector<DeviceTime> devices;

  // The span less the time in which the process did nothing but communicate or wait for others.
  Nanos own_ns() const { return span_ns.value_or(0) - (communication ? communication->exposed_ns : 0); }
};

struct GraphStats {
  std::string name;
  Tally time;
};

// How the calls of a repeated stage vary.
struct Spread {
  struct Outlier {
    std::uint64_t call;  // From 1.
    Nanos host_ns;
  };

  Nanos median_ns = 0, p10_ns = 0, p90_ns = 0, min_ns = 0, max_ns = 0;  // On the host.
  std::optional<Nanos> median_gpu_ns;
  std::uint64_t outlier_count = 0;
  std::vector<Outlier> outliers;  // The slowest few.
};

struct StageStats {
  StagePath path_names;
  std::optional<std::uint64_t> calls = {};
  std::optional<Nanos> host_ns = {};
  std::optional<Nanos> gpu_ns = {};  // Launched inside it, children included.
  Nanos inferred_gpu_ns = 0;         // The part launched by threads without ranges of their own.
  std::optional<Spread> spread = {};
  Nanos communication_ns = 0;         // The part of `gpu_ns` in NCCL kernels.
  std::optional<Nanos> idle_ns = {};  // While it was open, no device worked and no MPI call was under way.

  const std::string& name() const { return path_names.back(); }
  std::string path() const;
  Nanos time_ns() const { return std::max(host_ns, gpu_ns).value_or(0); }
};

struct Tables {
  TimeBreakdown time;
  std::vector<KernelStats> kernels;  // Longest total first, as are the next three.
  std::vector<GraphStats> graphs;
  std::vector<TransferTotal> transfers;
  std::vector<ApiTotal> api_calls;
  std::vector<StageStats> stages;  // Each followed by its children.
};

}  // namespace hotwarp::inline result
