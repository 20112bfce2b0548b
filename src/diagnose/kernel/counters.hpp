#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "model/kernels/accesses.hpp"
#include "model/kernels/counters.hpp"
#include "model/kernels/gpu_facts.hpp"
#include "model/kernels/metric_names.hpp"
#include "result/kernel_stats.hpp"

namespace hotwarp::diagnose {

using Amount = std::optional<double>;  // Empty if it was not collected, which is not the same as none.

std::string stall_metric(std::string_view reason);          // Cycles for each instruction issued.
std::string stall_samples_metric(std::string_view reason);  // Samples, which exist for each line too.

enum class OccupancyLimit { kNone, kBlockSize, kRegisters, kSharedMemory, kBarriers };
std::string_view to_string(OccupancyLimit limit);  // "shared memory"; empty for none.

// One launch's counters, read the way the analysis needs them.
class Counters {
 public:
  // The device is for what some inputs do not store with each launch.
  Counters(const ProfiledLaunch& launch, const Device& device, const AccessedLaunch* accesses = nullptr);

  const ProfiledLaunch& launch() const { return launch_; }
  const KernelCode& code() const { return launch_.code; }
  const AccessedLaunch* accesses() const { return accesses_; }  // Of the same kernel and shape, or null.
  // What the access pass saw at an instruction.
  const AccessSite* site_of(const Instruction& instruction) const;
  // The counters were not read, but worked out from the accesses. Their stalls are a guess, and are never quoted.
  bool is_estimated() const { return launch_.kind == ProfiledLaunch::Kind::kEstimate; }

  // The counter or, failing that, one that stands in for it.
  Amount get(std::string_view name) const;
  // For a counter that the rule needs, and so is never called without.
  double at(std::string_view name) const { return get(name).value(); }
  // Of those that were collected; empty if none was.
  Amount sum(std::string_view first, std::string_view second) const;
  // Whether the input tells it, if need be by other means: stalls by samples, or the grid by the launch's shape.
  bool has(const Counter& counter) const;
  // Those of these counters that were collected, under the names they were collected by.
  std::vector<Evidence> cite(std::initializer_list<std::string_view> names) const;

  // DRAM's load as counted or, on chips that do not count it, as L2's misses and writes imply.
  Amount dram_pct() const;
  const GpuFacts& gpu() const { return gpu_; }

  std::optional<double> blocks() const;
  std::optional<double> threads_per_block() const;
  double warps() const;  // 0 if not known.
  std::optional<double> sm_count() const { return sm_count_; }
  // The resource that allows the fewest blocks on an SM, or none if occupancy can be full.
  OccupancyLimit occupancy_limit() const;

  // Where warps spend their cycles, largest first. Empty if that was not collected.
  const std::vector<Share>& stalls() const { return stalls_; }
  // The fraction of warps' cycles that these reasons take.
  double stall_share(std::initializer_list<std::string_view> reasons) const;
  // The same among the cycles in which a warp is not just waiting for other warps.
  double own_stall_share(std::initializer_list<std::string_view> reasons) const;

  // Warp instructions: all, those whose opcode starts with one of these, and those of one opcode without modifiers.
  std::optional<double> instructions() const;
  double executed(std::initializer_list<std::string_view> opcode_prefixes) const;
  double executed_exactly(const std::string& opcode) const;

 private:
  std::optional<Evidence> find(std::string_view name) const;

  const ProfiledLaunch& launch_;
  const AccessedLaunch* accesses_;
  GpuFacts gpu_;
  std::optional<double> sm_count_;
  std::vector<Share> stalls_;
};

// The stall reasons in a launch's or a line's samples, largest first.
std::vector<Share> sampled_stalls(const Metrics& metrics);

}  // namespace hotwarp::diagnose
