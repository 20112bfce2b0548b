#include "import/text/launches/ncu_labels.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::import {
namespace {

struct Labels {
  std::string_view spellings;  // Today's first.
  std::string_view metric;
};

constexpr std::array kLabels = std::to_array<Labels>({
    // Speed of light.
    {"compute (sm) throughput|compute (sm) [%]|sm [%]|sol sm|compute throughput",
     "sm__throughput.avg.pct_of_peak_sustained_elapsed"},
    {"memory throughput|memory [%]|sol memory", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"},
    {"dram throughput|sol dram|sol fb", "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"},
    {"l1/tex cache throughput|sol l1/tex cache|sol tex", "l1tex__throughput.avg.pct_of_peak_sustained_active"},
    {"l2 cache throughput|sol l2 cache|sol l2", "lts__throughput.avg.pct_of_peak_sustained_elapsed"},
    {"dram frequency|memory frequency", "dram__cycles_elapsed.avg.per_second"},
    {"sm frequency", "gpc__cycles_elapsed.avg.per_second"},
    {"duration", "gpu__time_duration.sum"},
    {"elapsed cycles|cycles", "gpc__cycles_elapsed.max"},
    {"sm active cycles|average sm active cycles", "sm__cycles_active.avg"},
    // Compute workload and instructions.
    {"executed ipc active", "sm__inst_executed.avg.per_cycle_active"},
    {"executed ipc elapsed", "sm__inst_executed.avg.per_cycle_elapsed"},
    {"issued ipc active", "sm__inst_issued.avg.per_cycle_active"},
    {"issue slots busy", kIssueSlotsBusy},
    {"sm busy", kSmBusy},
    {"avg. executed instructions per scheduler", "smsp__inst_executed.avg"},
    {"avg. issued instructions per scheduler", "smsp__inst_issued.avg"},
    {"executed instructions", "smsp__inst_executed.sum"},
    {"issued instructions", "smsp__inst_issued.sum"},
    // Memory workload.
    {"dram bandwidth", "dram__bytes.sum.per_second"},
    {"l1/tex hit rate|l1 hit rate", "l1tex__t_sector_hit_rate.pct"},
    {"l2 hit rate", "lts__t_sector_hit_rate.pct"},
    {"l2 persisting size", "launch__persisting_l2_cache_size"},
    {"local memory spilling requests", "derived__local_spilling_requests"},
    {"local memory spilling request overhead", "derived__local_spilling_requests_pct"},
    {"max bandwidth", "gpu__compute_memory_request_throughput.avg.pct_of_peak_sustained_elapsed"},
    {"mem busy", "gpu__compute_memory_access_throughput.avg.pct_of_peak_sustained_elapsed"},
    {"mem pipes busy", "sm__memory_throughput.avg.pct_of_peak_sustained_elapsed"},
    // Schedulers and warps.
    {"active warps per scheduler", "smsp__warps_active.avg.per_cycle_active"},
    {"eligible warps per scheduler", "smsp__warps_eligible.avg.per_cycle_active"},
    {"gpu maximum warps per scheduler", "smsp__warps_active.avg.peak_sustained"},
    {"theoretical warps per scheduler", "smsp__maximum_warps_avg_per_active_cycle"},
    {"issued warp per scheduler", "smsp__issue_active.avg.per_cycle_active"},
    {"no eligible", "smsp__issue_inst0.avg.pct_of_peak_sustained_active"},
    {"one or more eligible", "smsp__issue_active.avg.pct_of_peak_sustained_active"},
    {"avg. active threads per warp", "smsp__thread_inst_executed_per_inst_executed.ratio"},
    {"avg. not predicated off threads per warp", "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio"},
    {"warp cycles per executed instruction", "smsp__average_warps_active_per_inst_executed.ratio"},
    {"warp cycles per issued instruction", "smsp__average_warp_latency_per_inst_issued.ratio"},
    // Launch.
    {"# sms", "launch__sm_count"},
    {"# tpcs", "launch__tpc_count"},
    {"enabled tpc ids", "launch__tpc_enabled"},
    {"block size", "launch__block_size"},
    {"grid size", "launch__grid_size"},
    {"cluster scheduling policy", "launch__cluster_scheduling_policy"},
    {"cluster size", "launch__cluster_size"},
    {"driver shared memory per block", "launch__shared_mem_per_block_driver"},
    {"dynamic shared memory per block", "launch__shared_mem_per_block_dynamic"},
    {"static shared memory per block", "launch__shared_mem_per_block_static"},
    {"shared memory per block", "launch__shared_mem_per_block"},
    {"shared memory configuration size", "launch__shared_mem_config_size"},
    {"function cache configuration", "launch__func_cache_config"},
    {"registers per thread|# registers", "launch__registers_per_thread"},
    {"stack size", "launch__stack_size"},
    {"threads", "launch__thread_count"},
    {"uses green context", "launch__uses_green_context"},
    {"waves per sm", "launch__waves_per_multiprocessor"},
    // Occupancy.
    {"achieved active warps per sm", "sm__warps_active.avg.per_cycle_active"},
    {"achieved occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active"},
    {"theoretical active warps per sm|theoretical active warps", "sm__maximum_warps_avg_per_active_cycle"},
    {"theoretical occupancy", "sm__maximum_warps_per_active_cycle_pct"},
    {"block limit barriers", "launch__occupancy_limit_barriers"},
    {"block limit registers", "launch__occupancy_limit_registers"},
    {"block limit shared mem", "launch__occupancy_limit_shared_mem"},
    {"block limit sm", "launch__occupancy_limit_blocks"},
    {"block limit warps", "launch__occupancy_limit_warps"},
    {"cluster occupancy", "launch__occupancy_cluster_pct"},
    {"overall gpu occupancy", "launch__occupancy_cluster_gpu_pct"},
    {"max active clusters", "launch__cluster_max_active"},
    {"max cluster size", "launch__cluster_max_potential_size"},
    // Workload distribution.
    {"average dram active cycles", "dram__cycles_active.avg"},
    {"average l1 active cycles", "l1tex__cycles_active.avg"},
    {"average l2 active cycles", "lts__cycles_active.avg"},
    {"average smsp active cycles", "smsp__cycles_active.avg"},
    {"total dram elapsed cycles", "dram__cycles_elapsed.sum"},
    {"total l1 elapsed cycles", "l1tex__cycles_elapsed.sum"},
    {"total l2 elapsed cycles", "lts__cycles_elapsed.sum"},
    {"total sm elapsed cycles", "sm__cycles_elapsed.sum"},
    {"total smsp elapsed cycles", "smsp__cycles_elapsed.sum"},
    // Source counters.
    {"avg. divergent branches", "smsp__sass_branch_targets_threads_divergent.avg"},
    {"branch efficiency", "smsp__sass_average_branch_targets_threads_uniform.pct"},
    {"branch instructions", "smsp__inst_executed_op_branch.sum"},
    {"branch instructions ratio", "derived__smsp__inst_executed_op_branch_pct"},
});

const std::map<std::string_view, std::string_view>& metrics_by_label() {
  static const auto kIndex = [] {
    std::map<std::string_view, std::string_view> index;
    for (const Labels& entry : kLabels) {
      for (const std::string_view label : split(entry.spellings, '|')) index.emplace(label, entry.metric);
    }
    return index;
  }();
  return kIndex;
}

// The rows of a throughput breakdown spell out their metrics: "L1: Data Bank Reads".
std::optional<std::string> breakdown_metric(std::string_view label) {
  static const std::map<std::string_view, std::string_view> kUnits = {
      {"sm", "sm"}, {"l1", "l1tex"}, {"l2", "lts"}, {"dram", "dram"}, {"idc", "idc"}, {"gpu", "gpu"}};
  if (label.starts_with("sol ")) label.remove_prefix(4);
  const std::size_t colon = label.find(": ");
  const auto unit = kUnits.find(label.substr(0, colon));
  if (colon == std::string_view::npos || unit == kUnits.end()) return std::nullopt;
  return strf("{}__{}.avg.pct_of_peak_sustained_elapsed", label == "dram: dram sectors" ? "fbpa" : unit->second,
              replace_all(label.substr(colon + 2), " ", "_"));
}

}  // namespace

bool is_metric_name(std::string_view text) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == ':'; };
  return std::all_of(text.begin(), text.end(), fits) &&
         (text.find("__", 1) != std::string_view::npos ||
          starts_with_any(text, {"memory_", "inst_executed", "thread_inst_executed"}));
}

std::optional<std::string> pipe_metric(std::string_view pipe, bool in_cycles, std::string_view basis) {
  static const std::map<std::string_view, std::string_view> kPipes = {
      {"adu", "adu"},       {"alu", "alu"},
      {"cbu", "cbu"},       {"fma", "fma"},
      {"fp16", "fp16"},     {"fp64", "fp64"},
      {"lsu", "lsu"},       {"shared", "shared"},
      {"tc", "tc"},         {"shared (fp64+tensor)", "shared"},
      {"tensor", "tensor"}, {"tensor (all)", "tensor"},
      {"tex", "tex"},       {"tma", "tma"},
      {"xu", "xu"},         {"uniform", "uniform"}};
  const auto found = kPipes.find(to_lower(pipe));
  if (found == kPipes.end()) return std::nullopt;
  return in_cycles ? strf("sm__pipe_{}_cycles_active.avg.pct_of_peak_sustained_{}", found->second, basis)
                   : strf("sm__inst_executed_pipe_{}.avg.pct_of_peak_sustained_{}", found->second, basis);
}

std::string stall_metric(std::string_view reason) {
  return strf("smsp__average_warps_issue_stalled_{}_per_issue_active.ratio", reason);
}

std::optional<std::string> metric_for_label(std::string_view label, std::string_view unit, std::string_view chart) {
  const std::string lower = to_lower(label);
  if (lower == "memory throughput" && contains(unit, "/")) return "dram__bytes.sum.per_second";
  if (const auto found = metrics_by_label().find(lower); found != metrics_by_label().end()) {
    return std::string(found->second);
  }
  if (lower == "selected") return stall_metric(lower);
  if (chart.starts_with("Warp State (All") && lower.starts_with("stall ")) {
    return stall_metric(replace_all(lower.substr(lower.find(' ') + 1), " ", "_"));
  }
  if (chart.starts_with("Pipe Utilization (%")) {
    return pipe_metric(label, !contains(chart, "instructions"), contains(chart, "elapsed") ? "elapsed" : "active");
  }
  return breakdown_metric(lower);
}

}  // namespace hotwarp::import
