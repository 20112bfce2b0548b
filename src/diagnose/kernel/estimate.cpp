#include "diagnose/kernel/estimate.hpp"

#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/kernel/counters.hpp"
#include "diagnose/kernel/execution.hpp"

namespace hotwarp::diagnose {
namespace {

class Estimator {
 public:
  Estimator(const AccessedLaunch& accesses, const Device& device, double clock_hz)
      : accesses_(accesses),
        device_(device),
        gpu_(gpu_facts(device)),
        seconds_(static_cast<double>(accesses.duration_ns) / 1e9),
        sms_(static_cast<double>(*device.sm_count)),
        sm_cycles_(sms_ * seconds_ * clock_hz),
        launch_{.kind = ProfiledLaunch::Kind::kEstimate, .kernel = accesses.kernel} {}

  ProfiledLaunch finish() && {
    Execution execution = infer_execution(accesses_);
    launch_.code = std::move(execution.code);
    launch_.metrics.set(metric::kDuration, 1e9 * seconds_);
    const double resident_blocks = add_occupancy();
    const double memory = add_memory(resident_blocks);
    if (execution.unseen_loop) fill_time_with(*execution.unseen_loop, memory);
    const double sm = add_instructions();
    add_stalls(memory, sm);
    add_lines();
    return std::move(launch_);
  }

 private:
  double set_load(std::string_view name, double share) {
    launch_.metrics.set(name, 100 * std::min(share, 1.0));
    return std::min(share, 1.0);
  }

  template <class Count>
  double total(Count count) const {
    double sum = 0;
    for (const Instruction& one : launch_.code.instructions) sum += count(one);
    return sum;
  }
  double executed(std::initializer_list<std::string_view> prefixes) const {
    return total(
        [&](const Instruction& one) { return starts_with_any(one.sass.opcode(), prefixes) ? one.executed : 0; });
  }

  // Returns how many blocks run at once.
  double add_occupancy() {
    constexpr double kRegistersPerSm = 65536, kReservedSharedBytes = 1024;
    const KernelLaunch& kernel = launch_.kernel;
    const double warps = std::ceil(kernel.shape->block.volume() / kWarpLanes), blocks = kernel.shape->grid.volume();
    const double sm_warps = static_cast<double>(device_.max_threads_per_sm.value_or(2048)) / kWarpLanes;
    const double registers = 8 * std::ceil(static_cast<double>(kernel.registers_per_thread.value_or(8)) / 8);
    const auto shared_bytes = static_cast<double>(kernel.shared_bytes_per_block.value_or(0));
    double resident = HUGE_VAL;
    for (const auto& [name, limit] :
         {std::pair{"warps", sm_warps / warps},
          {"blocks", sm_warps / 2},
          {"registers", kRegistersPerSm / (std::max(registers, 8.0) * kWarpLanes * warps)},
          {"shared_mem", gpu_.shared_bytes_per_sm / (shared_bytes + kReservedSharedBytes)}}) {
      launch_.metrics.set(strf("launch__occupancy_limit_{}", name), std::floor(limit));
      resident = std::min(resident, std::max(1.0, std::floor(limit)));
    }
    launch_.metrics.set("device__attribute_max_warps_per_multiprocessor", sm_warps);
    launch_.metrics.set("device__attribute_max_threads_per_multiprocessor", sm_warps * kWarpLanes);
    launch_.metrics.set("device__attribute_max_shared_memory_per_multiprocessor", gpu_.shared_bytes_per_sm);
    launch_.metrics.set(metric::kRegisters, static_cast<double>(kernel.registers_per_thread.value_or(0)));
    launch_.metrics.set(metric::kWaves, blocks / (resident * sms_));
    set_load(metric::kTheoreticalOccupancy, resident * warps / sm_warps);
    return std::min(blocks, resident * sms_);
  }

  // A few passes over an array each come from DRAM, unless what the running blocks hold of it fits in half of L2.
  double dram_read_bytes(double resident_blocks) const {
    constexpr double kMostPasses = 4;
    const double running = resident_blocks / launch_.kernel.shape->grid.volume();
    double bytes = 0;
    for (const ArrayUse& array : accesses_.arrays) {
      const double loaded = accesses_.loaded_bytes(array);
      const bool is_evicted = running * array.read_bytes > static_cast<double>(device_.l2_bytes.value_or(0)) / 2;
      bytes += std::max(array.read_bytes, is_evicted && loaded <= kMostPasses * array.read_bytes ? loaded : 0);
    }
    return bytes;
  }

  // Returns the busiest load.
  double add_memory(double resident_blocks) {
    const auto sum = [&](float Instruction::*field, bool (MemoryAccess::*is)(Space) const, Space space) {
      return total([&](const Instruction& one) { return (one.memory.*is)(space) ? one.*field : 0; });
    };
    const auto all = [&](float Instruction::*field) {
      return total([&](const Instruction& one) { return one.*field; });
    };
    const double local = total([](auto& one) {
      return one.memory.space == Space::kLocal ? one.threads * one.memory.bytes / kSectorBytes : 0;
    });
    const double stored = sum(&Instruction::sectors, &MemoryAccess::stores, Space::kGlobal);
    const double loaded = sum(&Instruction::sectors, &MemoryAccess::loads, Space::kGlobal);
    const double read_bytes = dram_read_bytes(resident_blocks);
    double written_bytes = 0;
    for (const ArrayUse& array : accesses_.arrays) written_bytes += array.written_bytes;
    for (const auto& [counter, value] :
         {std::pair{metric::kSectors, all(&Instruction::sectors)},
          {metric::kIdealSectors, all(&Instruction::ideal_sectors)},
          {metric::kWavefronts, all(&Instruction::wavefronts)},
          {metric::kSharedWavefronts, all(&Instruction::wavefronts)},
          {metric::kIdealWavefronts, all(&Instruction::ideal_wavefronts)},
          {metric::kLoadRequests, sum(&Instruction::executed, &MemoryAccess::loads, Space::kGlobal)},
          {metric::kStoreRequests, sum(&Instruction::executed, &MemoryAccess::stores, Space::kGlobal)},
          {metric::kReductions, all(&Instruction::sectors) - loaded - stored},
          {metric::kLocalSectors, local},
          {metric::kL2Reads, read_bytes / kSectorBytes},
          {metric::kL2Writes, stored + local / 2},
          {metric::kDramReadBytes, read_bytes},
          {metric::kDramWriteBytes, written_bytes}}) {
      launch_.metrics.set(counter, value);
    }
    // L1 serves a cache line, or a pass over its banks, in a cycle. Every line that is written goes on to L2.
    const double l1_cycles =
        total([](auto& one) { return std::max(one.cache_lines, one.sectors / 4) + one.wavefronts; }) + local / 4;
    const double written_lines = sum(&Instruction::cache_lines, &MemoryAccess::stores, Space::kGlobal) + local / 8;
    const double dram = set_load(metric::kDram, (read_bytes + written_bytes) / seconds_ / *gpu_.dram_bytes_per_s);
    l1_ = set_load("l1tex__throughput.avg.pct_of_peak_sustained_elapsed", l1_cycles / sm_cycles_);
    const double l2 =
        set_load(metric::kL2, std::max(dram, written_lines / sm_cycles_ / calibration::kL2WritesPerSmCycle));
    return set_load(metric::kMemory, std::max({dram, l1_, l2}));
  }

  // The shares of their peaks: issue first.
  std::array<std::pair<std::string_view, double>, 4> pipe_loads() const {
    const auto at_peak = [&](double flops, MathType type) { return flops / seconds_ / gpu_.peak_flop_per_s.at(type); };
    constexpr double kFlopsPerMma = 2 * 16 * 8 * 16, kIssuesPerCycle = 4, kCyclesPerSpecial = 2;
    return {
        {{"sm__issue_active.avg.pct_of_peak_sustained_elapsed", executed({""}) / kIssuesPerCycle / sm_cycles_},
         {metric::kFp64Pipe, at_peak(2 * kWarpLanes * executed({"DADD", "DMUL", "DFMA", "DSETP"}), MathType::kFp64)},
         {metric::kSpecialPipe,
          kCyclesPerSpecial * executed({"MUFU", "F2F.", "F2I", "I2F.", "FCHK", "FRND", "POPC", "FLO"}) / sm_cycles_},
         {metric::kTensorPipe, at_peak(kFlopsPerMma * executed({"HMMA"}) / gpu_.warp_mma_share, MathType::kHalf)}}};
  }
  double busiest_pipe() const {
    return std::ranges::max(pipe_loads(), {}, [](auto& one) { return one.second; }).second;
  }

  // A loop of pure arithmetic is taken to run for as long as memory leaves unexplained.
  void fill_time_with(Loop loop, double memory) {
    const auto scale = [&](double factor) {
      for (std::size_t i = loop.first; i <= loop.last; ++i)
        launch_.code.instructions[i].executed *= static_cast<float>(factor);
    };
    const double busy_share = std::min(1.0, launch_.kernel.shape->grid.volume() / sms_) * calibration::kComputingLoad;
    for (int doublings = 0; doublings < 160 && memory < calibration::kQueuesStart && busiest_pipe() < busy_share;
         ++doublings)
      scale(std::pow(2, 1.0 / 8));
  }

  double add_instructions() {
    for (const Instruction& one : launch_.code.instructions) {
      if (one.executed > 0) launch_.opcodes[std::string(one.sass.opcode())] += one.executed;
    }
    launch_.metrics.set(metric::kInstructions, executed({""}));
    for (const auto& [name, load] : pipe_loads()) set_load(name, load);
    return set_load(metric::kSm, busiest_pipe());
  }

  // Warps wait for the SM as far as it is full, for shared memory as far as that is, and otherwise for loads.
  void add_stalls(double memory, double sm) {
    const double shared = l1_ * ratio(*launch_.metrics.get(metric::kWavefronts), l1_ * sm_cycles_);
    const double ready = sm * sm, on_shared = std::min(shared * calibration::kSharedWaitShare, 1 - ready);
    const double on_loads = (1 - ready - on_shared) * ratio(memory + 0.1, memory + 0.1 + sm / 4);
    for (const auto& [reason, share] : {std::pair{"not_selected", ready / 2},
                                        {"mio_throttle", on_shared},
                                        {"long_scoreboard", on_loads},
                                        {"wait", 1 - ready / 2 - on_shared - on_loads}}) {
      launch_.metrics.set(stall_metric(reason), share);
    }
    launch_.metrics.set(metric::kWarpLatency, 1);
  }

  void add_lines() {
    for (const SourceLocation& location : launch_.code.lines) launch_.lines.push_back({location, Metrics()});
    for (const Instruction& one : launch_.code.instructions) {
      if (one.line < 0) continue;
      Metrics& metrics = launch_.lines[one.line].metrics;
      for (const auto& [name, count] :
           {std::pair{metric::kExecuted, one.executed},
            {metric::kSamples, one.executed + one.sectors + one.wavefronts},
            {metric::kLocalSectors, one.memory.space == Space::kLocal ? one.executed : 0}}) {
        metrics.set(name, metrics.get(name).value_or(0) + count);
      }
    }
  }

  const AccessedLaunch& accesses_;
  const Device& device_;
  GpuFacts gpu_;
  double seconds_, sms_, sm_cycles_, l1_ = 0;
  ProfiledLaunch launch_;
};

}  // namespace

std::optional<ProfiledLaunch> estimate_counters(const AccessedLaunch& accesses, const Device& device) {
  const GpuFacts gpu = gpu_facts(device);
  if (!accesses.code.has_sass() || accesses.duration_ns <= 0 || !(gpu.dram_bytes_per_s > 0) ||
      gpu.peak_flop_per_s.empty() || !(device.clock_hz > 0) || !(device.sm_count > 0))
    return std::nullopt;
  return Estimator(accesses, device, *device.clock_hz).finish();
}

}  // namespace hotwarp::diagnose
