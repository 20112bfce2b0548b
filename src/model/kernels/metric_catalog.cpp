#include "model/kernels/metric_catalog.hpp"

#include <array>
#include <map>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"

namespace hotwarp::inline model {
namespace {

// What a counter counts, before any rate is taken of it. The first rule that matches holds.
std::string_view counted_thing(std::string_view counter) {
  static const std::vector<std::pair<Pattern, std::string_view>> kUnits{
      {Pattern("^device__attribute_|_per_opcode|^launch__occupancy_per_|_nway$"), ""},
      {Pattern("_pct$|__pct_"), "%"},
      {Pattern("__time_|_interval_time$"), "ns"},
      {Pattern("^launch__registers_per_thread"), "register/thread"},
      {Pattern("^launch__shared_mem_per_block"), "byte/block"},
      {Pattern("^launch__(shared_mem_config|persisting_l2_cache|stack)_size$"), "byte"},
      {Pattern("^launch__(occupancy_limit_|grid_(size|dim)|cluster_max_potential)|_ctas_"), "block"},
      {Pattern("^launch__(thread_count|block_(size|dim))|_avg_thread_|_thread_inst_executed(_pred_on)?_per_inst"),
       "thread"},
      {Pattern("^launch__"), ""},
      {Pattern("_pcsamp_(warps|sample_count)"), "sample"},
      {Pattern("_average_warp.*_per_(inst|issue)"), "cycle"},
      {Pattern("_bytes_per_sector"), "byte/sector"},
      {Pattern("_sectors_per_request"), "sector/request"},
      {Pattern("_average_|_rate$"), ""},
      {Pattern("_bytes(_|$)"), "byte"},
      {Pattern("_wavefronts(_|$)"), "wavefront"},
      {Pattern("_sectors(_|$)"), "sector"},
      {Pattern("_requests(_|$)"), "request"},
      {Pattern("_cycles_|_writeback_active"), "cycle"},
      {Pattern("(^|_)inst_(executed|issued)"), "inst"},
      {Pattern("_warps_"), "warp"},
  };
  return first_match(kUnits, counter, {});
}

// Turns one spelling into another; `percent_of` and `caveat` are those of MetricEquivalent.
struct Rewrite {
  Pattern from;
  std::string_view to;
  std::string_view percent_of = {};
  std::string_view caveat = {};
};

const auto& rewrites() {
  static const std::array kRewrites = std::to_array<Rewrite>({
      {Pattern(R"(^smsp__(warps_active\.avg\.pct_of_peak_sustained_\w+)$)"), R"(sm__\1)", "",
       "averaged over SMs instead of their schedulers"},
      {Pattern(R"(^sm__(warps_active\.avg\.pct_of_peak_sustained_\w+)$)"), R"(smsp__\1)", "",
       "averaged over schedulers instead of whole SMs"},
      {Pattern(R"(^dram__(throughput\..*)$)"), R"(gpu__dram_\1)"},
      {Pattern(R"(^gpu__dram_(throughput\..*)$)"), R"(dram__\1)"},
      {Pattern(R"(^smsp__(inst_(executed|issued)\w*\.sum)$)"), R"(sm__\1)"},
      {Pattern(R"(^sm__(inst_(executed|issued)\w*\.sum)$)"), R"(smsp__\1)"},
      {Pattern(R"(^gpu__time_duration\.(avg|min|max)$)"), "gpu__time_duration.sum"},
      // Hit rates are often asked for by joining the name of a count to the suffix of a rate.
      {Pattern(R"(^(\w+__t_sector)s(\w*?)(?:_lookup)?_hit_rate\.pct$)"), R"(\1\2_hit_rate.pct)"},
      {Pattern(R"(^(\w+__t_sector)s?(\w*?)(?:_lookup)?_hit_rate\.pct$)"), R"(\1s\2_lookup_hit.sum)", R"(\1s\2.sum)"},
      {Pattern(R"(^(lts__t_sector)s?_srcunit_tex(\w*?)(?:_lookup)?_hit_rate\.pct$)"), R"(\1\2_hit_rate.pct)", "",
       "counts every client of L2, not only L1"},
      // nvprof's names.
      {Pattern("^achieved_occupancy$"), "sm__warps_active.avg.pct_of_peak_sustained_active", "", "in percent"},
      {Pattern("^ipc$"), "sm__inst_executed.avg.per_cycle_active"},
      {Pattern("^branch_efficiency$"), "smsp__sass_average_branch_targets_threads_uniform.pct"},
      {Pattern("^dram_(read|write)_bytes$"), R"(dram__bytes_\1.sum)"},
      {Pattern("^dram_(read|write)_throughput$"), R"(dram__bytes_\1.sum.per_second)"},
      {Pattern("^g(ld|st)_efficiency$"), R"(smsp__sass_average_data_bytes_per_sector_mem_global_op_\1.ratio)",
       R"(smsp__sass_average_data_bytes_per_sector_mem_global_op_\1.max_rate)"},
      {Pattern(R"(^(\w+__\w+)$)"), R"(\1.sum)"},
  });
  return kRewrites;
}

}  // namespace

std::string metric_unit(std::string_view name) {
  if (contains(name, ".pct")) return "%";
  // A sampled series has a prefix with dots of its own, so the suffix starts after the last "__".
  const std::size_t unit_end = name.rfind("__");
  const std::size_t dot = name.find('.', unit_end == std::string_view::npos ? 0 : unit_end);
  const std::string_view thing = counted_thing(name.substr(0, dot));
  if (name.ends_with(".per_second")) return thing == "cycle" ? "Hz" : strf("{}/s", thing.empty() ? "1" : thing);
  const bool is_per_cycle = contains(name, ".per_cycle_") || name.ends_with(".peak_sustained");
  // Warps and cycles are themselves summed over cycles, so their rate is a plain count or a share.
  if (!is_per_cycle || thing.empty() || thing == "warp") return std::string(thing);
  return thing == "cycle" ? "" : strf("{}/cycle", thing);
}

std::string_view current_metric_name(std::string_view name) {
  static const std::map<std::string_view, std::string_view> kRenamed = {
      // Pascal.
      {"dram__bytes_per_sec", "dram__bytes.sum.per_second"},
      {"dram__frequency", "dram__cycles_elapsed.avg.per_second"},
      {"dram__read_bytes", "dram__bytes_read.sum"},
      {"dram__read_bytes_per_sec", "dram__bytes_read.sum.per_second"},
      {"dram__read_sectors", "dram__sectors_read.sum"},
      {"dram__write_bytes", "dram__bytes_write.sum"},
      {"dram__write_bytes_per_sec", "dram__bytes_write.sum.per_second"},
      {"dram__write_sectors", "dram__sectors_write.sum"},
      {"fbpa__sol_pct", "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"},
      {"gpc__elapsed_cycles_max", "gpc__cycles_elapsed.max"},
      {"gpc__frequency", "gpc__cycles_elapsed.avg.per_second"},
      {"gpu__compute_memory_sol_pct", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"},
      {"gpu__time_duration", "gpu__time_duration.sum"},
      {"ltc__sol_pct", "lts__throughput.avg.pct_of_peak_sustained_elapsed"},
      {"lts__request_total_sectors_hitrate_pct", "lts__t_sector_hit_rate.pct"},
      {"sm__active_cycles_avg", "sm__cycles_active.avg"},
      {"sm__active_warps_avg_per_active_cycle", "sm__warps_active.avg.per_cycle_active"},
      {"sm__active_warps_avg_per_active_cycle_pct", "sm__warps_active.avg.pct_of_peak_sustained_active"},
      {"sm__inst_executed_avg_per_active_cycle", "sm__inst_executed.avg.per_cycle_active"},
      {"sm__inst_executed_avg_per_elapsed_cycle", "sm__inst_executed.avg.per_cycle_elapsed"},
      {"sm__sol_pct", "sm__throughput.avg.pct_of_peak_sustained_elapsed"},
      {"smsp__inst_executed_sum", "smsp__inst_executed.sum"},
      {"tex__hitrate_pct", "l1tex__t_sector_hit_rate.pct"},
      {"tex__sol_pct", "l1tex__throughput.avg.pct_of_peak_sustained_active"},
      // Before Nsight Compute 2021.
      {"derived__memory_l1_sectors_shared_excessive", "derived__memory_l1_wavefronts_shared_excessive"},
      {"derived__memory_l2_sectors_global_excessive", "derived__memory_l2_theoretical_sectors_global_excessive"},
      {"memory_l1_sectors_shared", "memory_l1_wavefronts_shared"},
      {"memory_l1_sectors_shared_ideal", "memory_l1_wavefronts_shared_ideal"},
      {"memory_l2_sectors_local", "memory_l2_theoretical_sectors_local"},
      {"memory_l2_sectors_global", "memory_l2_theoretical_sectors_global"},
      {"memory_l2_sectors_global_ideal", "memory_l2_theoretical_sectors_global_ideal"},
      // GB20x.
      {"dram__bytes_op_read.sum", "dram__bytes_read.sum"},
      {"dram__bytes_op_read.sum.pct_of_peak_sustained_elapsed", "dram__bytes_read.sum.pct_of_peak_sustained_elapsed"},
      {"dram__bytes_op_read.sum.per_second", "dram__bytes_read.sum.per_second"},
      {"dram__bytes_op_write.sum", "dram__bytes_write.sum"},
      {"dram__bytes_op_write.sum.pct_of_peak_sustained_elapsed", "dram__bytes_write.sum.pct_of_peak_sustained_elapsed"},
      {"dram__bytes_op_write.sum.per_second", "dram__bytes_write.sum.per_second"},
      {"dram__sectors_op_read.sum", "dram__sectors_read.sum"},
      {"dram__sectors_op_write.sum", "dram__sectors_write.sum"},
  };
  const auto found = kRenamed.find(name);
  return found == kRenamed.end() ? name : found->second;
}

std::vector<MetricEquivalent> metric_equivalents(std::string_view name) {
  std::vector<MetricEquivalent> equivalents;
  if (const std::string_view current = current_metric_name(name); current != name) {
    equivalents.push_back({std::string(current)});
  }
  for (const Rewrite& rule : rewrites()) {
    if (!rule.from.found_in(name)) continue;
    equivalents.push_back(
        {rule.from.replace_all(name, rule.to), rule.from.replace_all(name, rule.percent_of), std::string(rule.caveat)});
  }
  return equivalents;
}

}  // namespace hotwarp::inline model
