#include "diagnose/kernel/study/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/kernel/counters.hpp"
#include "diagnose/kernel/study/execution.hpp"

namespace hotwarp::diagnose {
namespace {

void add_to_lines(ProfiledLaunch& launch) {
  const bool is_sampled = launch.metrics.get(metric::kSamples).has_value();
  for (const Instruction& one : launch.code.instructions) {
    if (one.line < 0) continue;
    Metrics& metrics = launch.lines[one.line].metrics;
    for (const auto& [name, count] :
         {std::pair{metric::kExecuted, one.executed},
          {metric::kExecutedByThreads, one.threads},
          {metric::kSamples, is_sampled ? 0 : one.executed + one.sectors + one.wavefronts},
          {metric::kLocalSectors, starts_with_any(one.sass.opcode(), {"LDL", "STL"}) ? one.executed : 0}}) {
      metrics.set(name, metrics.get(name).value_or(0) + count);
    }
  }
}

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

  EstimatedLaunch finish() && {
    Execution execution = infer_execution(accesses_);
    launch_.code = std::move(execution.code);
    launch_.metrics.set(metric::kDuration, 1e9 * seconds_);
    const double resident_blocks = add_occupancy();
    if (execution.unseen_loop && std::max(add_memory(resident_blocks), add_atomics()) < calibration::kQueuesStart)
      fill_time_with(*execution.unseen_loop);
    const double memory = std::max(add_memory(resident_blocks), add_atomics());
    add_stalls(memory, add_instructions());
    for (const SourceLocation& location : launch_.code.lines) launch_.lines.push_back({location, Metrics()});
    add_to_lines(launch_);
    return {std::move(launch_), execution.unseen_loop.has_value()};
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
    const KernelLaunch& kernel = launch_.kernel;
    const double warps = std::ceil(kernel.shape->block.volume() / kWarpLanes), blocks = kernel.shape->grid.volume();
    const double sm_warps = static_cast<double>(device_.max_threads_per_sm.value_or(2048)) / kWarpLanes;
    const double registers = 8 * std::ceil(static_cast<double>(kernel.registers_per_thread.value_or(8)) / 8);
    const auto shared_bytes = static_cast<double>(kernel.shared_bytes_per_block.value_or(0));
    double resident = HUGE_VAL;
    for (const auto& [name, limit] :
         {std::pair{"warps", sm_warps / warps},
          {"blocks", gpu_.blocks_per_sm},
          {"registers", kRegistersPerSm / (std::max(registers, 8.0) * kWarpLanes * warps)},
          {"shared_mem", gpu_.shared_bytes_per_sm / std::max(1.0, shared_bytes + gpu_.reserved_shared_bytes)}}) {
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

  struct LocalTraffic {
    double sectors = 0, written_lines = 0;
  };

  LocalTraffic spills() const {
    const auto count = [&](std::string_view opcode) {
      return total([&](auto& one) {
        return one.memory.space == Space::kNone && one.sass.opcode() == opcode ? one.executed : 0;
      });
    };
    return {4 * (count("LDL") + count("STL")), count("STL")};
  }

  // A word of all 32 lanes is one cache line, so lanes that index differently touch several.
  LocalTraffic local_arrays() const {
    LocalTraffic sum;
    for (const AccessSite& site : accesses_.sites) {
      if (site.memory.space != Space::kLocal) continue;
      const double requests = site.requests * std::max(1, site.memory.bytes / 4);
      const double lines = site.mean([](auto& one) { return one.distinct(4); });
      sum.sectors += requests * std::min(4 * lines, site.mean([](auto& one) { return one.lanes(); }));
      sum.written_lines += site.memory.writes ? requests * lines : 0;
    }
    return sum;
  }

  // Atomics on one address take turns. Returns the share of the time that the longest such queue needs.
  double add_atomics() {
    std::map<const ArrayUse*, double> iterations;
    double shared = 0, longest_ns = 0;
    for (const AccessSite& site : accesses_.sites) {
      if (!site.memory.reads || !site.memory.writes || site.samples.empty()) continue;
      shared += site.memory.space == Space::kShared ? site.requests : 0;
      if (const ArrayUse* array = accesses_.array_of(site.samples.front())) {
        iterations[array] += site.requests * site.mean([](auto& one) {
          return ratio(one.distinct(kSectorBytes) * one.lanes(), one.distinct(1));
        });
      }
    }
    for (const auto& [array, count] : iterations)
      longest_ns = std::max(longest_ns, calibration::kAtomicTurnNs * ratio(kSectorBytes * count, array->written_bytes));
    for (const Counter& counter : {metric::kSharedAtomics, metric::kSharedAtomicInstructions})
      launch_.metrics.set(counter, shared);
    const double load = std::min(1.0, longest_ns / 1e9 / seconds_);
    if (load > calibration::kQueuesStart)
      launch_.metrics.set(metric::kBusiestSlice, load * calibration::kAtomicsCeilingPct);
    return load;
  }

  // Returns the busiest load.
  double add_memory(double resident_blocks) {
    const auto sum = [&](float Instruction::*field, bool (MemoryAccess::*is)(Space) const, Space space) {
      return total([&](const Instruction& one) { return (one.memory.*is)(space) ? one.*field : 0; });
    };
    const auto all = [&](float Instruction::*field) {
      return total([&](const Instruction& one) { return one.*field; });
    };
    const LocalTraffic spilled = spills(), indexed = local_arrays();
    const double local = spilled.sectors + indexed.sectors;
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
          {metric::kSpills, spilled.sectors / 4},
          {metric::kDramReadBytes, read_bytes},
          {metric::kDramWriteBytes, written_bytes}}) {
      launch_.metrics.set(counter, value);
    }
    // L1 serves a cache line, or a pass over its banks, in a cycle. Every line that is written goes on to L2.
    const double l1_cycles =
        total([](auto& one) { return std::max(one.cache_lines, one.sectors / 4) + one.wavefronts; }) + local / 4;
    const double written_lines = sum(&Instruction::cache_lines, &MemoryAccess::stores, Space::kGlobal) +
                                 spilled.written_lines + indexed.written_lines;
    const double dram = set_load(metric::kDram, (read_bytes + written_bytes) / seconds_ / *gpu_.dram_bytes_per_s);
    l1_ = set_load("l1tex__throughput.avg.pct_of_peak_sustained_elapsed", l1_cycles / sm_cycles_);
    const double l2 =
        set_load(metric::kL2, std::max(dram, written_lines / sm_cycles_ / calibration::kL2WritesPerSmCycle));
    return set_load(metric::kMemory, std::max({dram, l1_, l2}));
  }

  // The shares of their peaks: issue first.
  std::array<std::pair<std::string_view, double>, 4> pipe_loads() const {
    const auto at_peak = [&](double flops, double peak) { return flops / seconds_ / peak; };
    constexpr double kFlopsPerMma = 2 * 16 * 8 * 16, kIssuesPerCycle = 4, kCyclesPerSpecial = 2;
    return {
        {{"sm__issue_active.avg.pct_of_peak_sustained_elapsed", executed({""}) / kIssuesPerCycle / sm_cycles_},
         {metric::kFp64Pipe, at_peak(2 * kWarpLanes * executed({"DADD", "DMUL", "DFMA", "DSETP"}),
                                     gpu_.pipe_flop_per_s.at(MathType::kFp64))},
         {metric::kSpecialPipe,
          kCyclesPerSpecial * executed({"MUFU", "F2F.", "F2I", "I2F.", "FCHK", "FRND", "POPC", "FLO"}) / sm_cycles_},
         {metric::kTensorPipe,
          at_peak(kFlopsPerMma * executed({"HMMA"}) / gpu_.warp_mma_share, gpu_.peak_flop_per_s.at(MathType::kHalf))}}};
  }
  double busiest_pipe() const {
    return std::ranges::max(pipe_loads(), {}, [](auto& one) { return one.second; }).second;
  }

  // A loop of pure arithmetic is taken to run for as long as memory leaves unexplained.
  void fill_time_with(Loop loop) {
    const auto scale = [&](double factor) {
      for (std::size_t i = loop.first; i <= loop.last; ++i)
        launch_.code.instructions[i].executed *= static_cast<float>(factor);
    };
    const double busy_share = std::min(1.0, launch_.kernel.shape->grid.volume() / sms_) * calibration::kComputingLoad;
    const auto spill_load = [&] { return spills().written_lines / sm_cycles_ / calibration::kL2WritesPerSmCycle; };
    for (int steps = 0; steps < 160 && std::max(busiest_pipe(), spill_load()) < busy_share; ++steps)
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

  const AccessedLaunch& accesses_;
  const Device& device_;
  GpuFacts gpu_;
  double seconds_, sms_, sm_cycles_, l1_ = 0;
  ProfiledLaunch launch_;
};

}  // namespace

std::optional<EstimatedLaunch> estimate_counters(const AccessedLaunch& accesses, const Device& device) {
  const GpuFacts gpu = gpu_facts(device);
  if (!accesses.code.has_sass() || accesses.duration_ns <= 0 || !(gpu.dram_bytes_per_s > 0) ||
      gpu.peak_flop_per_s.empty() || !(device.clock_hz > 0) || !(device.sm_count > 0))
    return std::nullopt;
  return Estimator(accesses, device, *device.clock_hz).finish();
}

ProfiledLaunch completed(const ProfiledLaunch& measured, const ProfiledLaunch& estimated) {
  ProfiledLaunch whole = measured;
  // The blocks that were counted may do more or less than the average one.
  const auto factor_for = [&](std::string_view name, double otherwise) {
    const Amount all = measured.metrics.get(name), sampled = estimated.metrics.get(name);
    return all > 0 && sampled > 0 ? *all / *sampled : otherwise;
  };
  const double accessing = factor_for(metric::kLoadRequests, 1),
               computing = factor_for(metric::kInstructions, accessing);
  if (whole.code.instructions.empty()) whole.code = estimated.code, whole.lines = estimated.lines;
  for (Instruction& one : whole.code.instructions) {
    const Instruction* counted = estimated.code.at(one.offset);
    if (counted == nullptr) continue;
    one.memory = counted->memory;
    const auto factor = static_cast<float>(one.memory.space == Space::kNone ? computing : accessing);
    using I = Instruction;
    for (const auto count : {&I::executed, &I::threads, &I::sectors, &I::ideal_sectors, &I::cache_lines, &I::wavefronts,
                             &I::ideal_wavefronts})
      one.*count = factor * counted->*count;
    if (one.executed > 0) whole.opcodes[std::string(one.sass.opcode())] += one.executed;
  }
  std::erase_if(whole.code.instructions, [](const Instruction& one) { return one.executed + one.samples == 0; });
  for (const Counter& counter : {metric::kSectors, metric::kIdealSectors, metric::kWavefronts, metric::kIdealWavefronts,
                                 metric::kLocalSectors, metric::kSpills}) {
    if (!whole.metrics.get(counter)) whole.metrics.set(counter, accessing * estimated.metrics.get(counter).value_or(0));
  }
  if (!measured.code.instructions.empty()) add_to_lines(whole);
  return whole;
}

}  // namespace hotwarp::diagnose
