// The counters that the diagnosis reads, by Nsight Compute's names, and how ncu is asked for each.
#pragma once

#include <string_view>

namespace hotwarp::inline model {

struct Counter {
  std::string_view name;  // A final * stands for a family.
  // The section that collects it, or one of the two below. A section adapts to the GPU and the version of ncu, whereas
  // one unknown name fails a whole run.
  std::string_view section;

  static constexpr std::string_view kByName = "(by name)";
  // Never asked for, but read where better ones are missing.
  static constexpr std::string_view kStandIn = "(stand-in)";

  // ncu counts it by patching the kernel's code, which makes that some hundred times slower.
  constexpr bool is_counted_in_software() const {
    return name.find("sass_") != std::string_view::npos || section == "SourceCounters" ||
           section == "InstructionStats" || section == "SpeedOfLight_RooflineChart";
  }

  constexpr operator std::string_view() const { return name; }  // NOLINT(google-explicit-constructor)
};

namespace metric {

constexpr std::string_view kSpeedOfLight = "SpeedOfLight", kRoofline = "SpeedOfLight_RooflineChart",
                           kLaunchStats = "LaunchStats", kOccupancySection = "Occupancy",
                           kWarpStateStats = "WarpStateStats", kInstructionStats = "InstructionStats",
                           kSourceCounters = "SourceCounters", kMemoryWorkload = "MemoryWorkloadAnalysis";

// The kernel as a whole.
constexpr Counter kDuration{"gpu__time_duration.sum", kSpeedOfLight};
constexpr Counter kSm{"sm__throughput.avg.pct_of_peak_sustained_elapsed", kSpeedOfLight};
constexpr Counter kMemory{"gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", kSpeedOfLight};
constexpr Counter kDram{"gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", kSpeedOfLight};
constexpr Counter kL2{"lts__throughput.avg.pct_of_peak_sustained_elapsed", kSpeedOfLight};
constexpr Counter kL1{"l1tex__throughput.avg.pct_of_peak_sustained_active", kSpeedOfLight};
constexpr Counter kElapsedCycles{"gpc__cycles_elapsed.max", kSpeedOfLight};
constexpr Counter kActiveCycles{"sm__cycles_active.avg", kSpeedOfLight};
constexpr Counter kBusiestSmCycles{"sm__cycles_active.max", Counter::kByName};
constexpr Counter kIpc{"sm__inst_executed.avg.per_cycle_active", Counter::kByName};
constexpr Counter kL1Hit{"l1tex__t_sector_hit_rate.pct", Counter::kByName};
constexpr Counter kL2Hit{"lts__t_sector_hit_rate.pct", Counter::kByName};

// Pipes.
constexpr Counter kFp64Pipe{"sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed", kSpeedOfLight};
constexpr Counter kFp64PipeWhileActive{"sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_active",
                                       Counter::kStandIn};
constexpr Counter kFmaPipe{"sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed", kSpeedOfLight};
constexpr Counter kSpecialPipe{"sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_elapsed", kSpeedOfLight};
constexpr Counter kTensorPipe{"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed", kSpeedOfLight};

// The launch.
constexpr Counter kRegisters{"launch__registers_per_thread", kLaunchStats};
constexpr Counter kGridSize{"launch__grid_size", kLaunchStats};
constexpr Counter kBlockSize{"launch__block_size", kLaunchStats};
constexpr Counter kSmCount{"launch__sm_count", kLaunchStats};
constexpr Counter kWaves{"launch__waves_per_multiprocessor", kLaunchStats};
constexpr Counter kSharedConfigBytes{"launch__shared_mem_config_size", kLaunchStats};
constexpr Counter kDriverSharedBytes{"launch__shared_mem_per_block_driver", kLaunchStats};

// Occupancy.
constexpr Counter kOccupancy{"sm__warps_active.avg.pct_of_peak_sustained_active", kOccupancySection};
constexpr Counter kTheoreticalOccupancy{"sm__maximum_warps_per_active_cycle_pct", kOccupancySection};
constexpr Counter kTheoreticalWarps{"sm__maximum_warps_avg_per_active_cycle", kOccupancySection};
constexpr Counter kOccupancyLimits{"launch__occupancy_limit_*", kOccupancySection};

// Warps.
constexpr Counter kStalls{"smsp__average_warps_issue_stalled_*", kWarpStateStats};
constexpr Counter kWarpLatency{"smsp__average_warp_latency_per_inst_issued.ratio", kWarpStateStats};
constexpr Counter kLanes{"smsp__thread_inst_executed_per_inst_executed.ratio", kWarpStateStats};
constexpr Counter kUnpredicatedLanes{"smsp__thread_inst_executed_pred_on_per_inst_executed.ratio", kWarpStateStats};

// Instructions.
constexpr Counter kInstructions{"smsp__inst_executed.sum", kInstructionStats};
constexpr Counter kOpcodes{"sass__inst_executed_per_opcode", kInstructionStats};

// Counters that each instruction has too.
constexpr Counter kExecuted{"inst_executed", kSourceCounters};
constexpr Counter kExecutedByThreads{"thread_inst_executed_true", kSourceCounters};
constexpr Counter kMemoryType{"memory_type", kSourceCounters};
constexpr Counter kSamples{"smsp__pcsamp_sample_count", kSourceCounters};
constexpr Counter kSectors{"memory_l2_theoretical_sectors_global", kSourceCounters};
constexpr Counter kIdealSectors{"memory_l2_theoretical_sectors_global_ideal", kSourceCounters};
constexpr Counter kExcessSectors{"derived__memory_l2_theoretical_sectors_global_excessive", kSourceCounters};
constexpr Counter kLocalSectors{"memory_l2_theoretical_sectors_local", kSourceCounters};
constexpr Counter kWavefronts{"memory_l1_wavefronts_shared", kSourceCounters};
constexpr Counter kIdealWavefronts{"memory_l1_wavefronts_shared_ideal", kSourceCounters};
constexpr Counter kExcessWavefronts{"derived__memory_l1_wavefronts_shared_excessive", kSourceCounters};
constexpr Counter kUniformBranches{"smsp__sass_average_branch_targets_threads_uniform.pct", kSourceCounters};

// Global and local memory.
constexpr Counter kLoadSectors{"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", Counter::kByName};
constexpr Counter kStoreSectors{"l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", Counter::kByName};
constexpr Counter kLoadHits{"l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit.sum", Counter::kByName};
constexpr Counter kLoadRequests{"l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", Counter::kByName};
constexpr Counter kStoreRequests{"l1tex__t_requests_pipe_lsu_mem_global_op_st.sum", Counter::kByName};
constexpr Counter kLoadBytesUsed{"smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.ratio", Counter::kByName};
constexpr Counter kStoreBytesUsed{"smsp__sass_average_data_bytes_per_sector_mem_global_op_st.ratio", Counter::kByName};
constexpr Counter kLocalLoadSectors{"l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum", Counter::kByName};
constexpr Counter kLocalStoreSectors{"l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum", Counter::kByName};
constexpr Counter kLocalLoads{"sass__inst_executed_local_loads", Counter::kStandIn};
constexpr Counter kLocalStores{"sass__inst_executed_local_stores", Counter::kStandIn};
constexpr Counter kSpills{"sass__inst_executed_register_spilling", kMemoryWorkload};
constexpr Counter kL2Requests{"lts__t_requests_srcunit_tex.sum", Counter::kByName};
constexpr Counter kL2Reads{"lts__t_sectors_srcunit_tex_op_read.sum", Counter::kByName};
constexpr Counter kL2ReadHits{"lts__t_sectors_srcunit_tex_op_read_lookup_hit.sum", Counter::kByName};
constexpr Counter kL2ReadMisses{"lts__t_sectors_srcunit_tex_op_read_lookup_miss.sum", Counter::kByName};
constexpr Counter kL2Writes{"lts__t_sectors_srcunit_tex_op_write.sum", Counter::kByName};
constexpr Counter kDramReadBytes{"dram__bytes_read.sum", Counter::kByName};
constexpr Counter kDramWriteBytes{"dram__bytes_write.sum", Counter::kByName};
constexpr Counter kDramBytesPerSecond{"dram__bytes.sum.per_second", kRoofline};

// Shared memory.
constexpr Counter kL1WavefrontsPct{"l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed", kSpeedOfLight};
constexpr Counter kSharedWavefronts{"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", Counter::kByName};
constexpr Counter kSharedWavefrontsPct{"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.pct_of_peak_sustained_elapsed",
                                       Counter::kByName};
constexpr Counter kLoadConflicts{"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum", Counter::kStandIn};
constexpr Counter kStoreConflicts{"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum", Counter::kStandIn};
constexpr Counter kAtomicConflicts{"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_atom.sum", Counter::kByName};

// Atomics.
constexpr Counter kAverageAtomics{"lts__d_atomic_input_cycles_active.avg.pct_of_peak_sustained_elapsed", kSpeedOfLight};
constexpr Counter kBusiestSlice{"lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed",
                                Counter::kByName};
constexpr Counter kReductions{"l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum", Counter::kByName};
constexpr Counter kExchanges{"l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum", Counter::kByName};
constexpr Counter kSharedAtomics{"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum", Counter::kByName};
constexpr Counter kSharedAtomicInstructions{"smsp__inst_executed_op_shared_atom.sum", Counter::kByName};

}  // namespace metric

}  // namespace hotwarp::inline model
