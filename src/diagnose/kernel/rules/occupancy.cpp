// Shared memory or the block size caps the warps. A cap on registers is advised only if they serve a path that hardly
// runs, since spills cost more than warps gain.
#include <cmath>

#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

struct Lift {
  Fix fix;
  double occupancy_pct;
  std::string cause, action, risks;
};

// A cap on registers that hold live values makes the compiler spill them, which costs more than the warps gain. So it
// is advised only where a warp runs fewer instructions than it has registers, which then belong to a path it never
// takes.
std::optional<Lift> fewer_registers(const Counters& counters, const Work& work, double threads, double sm_threads) {
  const Amount registers = counters.get(metric::kRegisters);
  if (work.instructions == 0 || counters.is_estimated() || !(work.per_warp(work.instructions) < registers) ||
      counters.executed({"LDL", "STL"}) > 0)
    return std::nullopt;
  const double blocks = std::min(std::floor(sm_threads / 32 / std::ceil(threads / 32)),
                                 counters.get("launch__occupancy_limit_blocks").value_or(HUGE_VAL));
  const double allowed = registers_allowed(
      threads, blocks, counters.get("device__attribute_max_registers_per_multiprocessor").value_or(kRegistersPerSm));
  return Lift{
      {"launch_bounds", {{"threads", threads}, {"blocks", blocks}, {"registers", allowed}}},
      100 * blocks * threads / sm_threads,
      strf("{} registers a thread, most of them for a path that hardly runs", *registers),
      strf("Move that path to a kernel of its own, or add `__launch_bounds__({}, {})`, which allows {} registers.",
           threads, blocks, allowed),
      "The rare path then spills, so inputs that take it get slower; the bound is tuned to one GPU."};
}

bool works_together(const Counters& counters) { return counters.launch().kernel.shared_bytes_per_block > 0U; }

// The registers take over as the limit once the size of the blocks no longer is one.
Lift usual_blocks(const Counters& counters, double threads, double sm_threads) {
  constexpr double kThreads = 256;
  const double per_sm = counters.get("device__attribute_max_registers_per_multiprocessor").value_or(kRegistersPerSm);
  double blocks = std::clamp(std::round(sm_threads / kThreads), 1.0, 32.0);
  while (blocks > 1 && counters.get(metric::kRegisters) > registers_allowed(kThreads, blocks, per_sm)) --blocks;
  std::string action = "Launch blocks of 256 threads, and scale the grid so that each thread keeps its work.";
  // A grid that fills the GPU just once would be left with as few warps as before.
  if (const double fill = blocks * counters.sm_count().value_or(0);
      counters.blocks().value_or(0) * threads < fill * kThreads)
    action = strf("Launch {} blocks of 256 threads, and share the work among them.", format_number(fill));
  // More threads on the one item of a block would mostly idle, and fewer items would be under way.
  if (works_together(counters) && threads < kThreads) {
    action += strf(" If a block works on one item, give each {} threads an item and shared variables of their own{}.",
                   threads, threads == kWarpLanes ? ", with `__syncwarp` for their barrier" : "");
  }
  return {{"block_size", {{"threads", kThreads}}},
          std::min(100.0, 100 * blocks * kThreads / sm_threads),
          strf("blocks of {}", format_plural(static_cast<std::uint64_t>(threads), "thread")),
          action,
          "Code that assumes the block size, such as a warp-wide step or a shared array, must change too."};
}

Lift less_shared_memory(const Counters& counters, double threads, double sm_threads) {
  const double bytes = static_cast<double>(counters.launch().kernel.shared_bytes_per_block.value_or(0));
  const double per_sm = counters.get("device__attribute_max_shared_memory_per_multiprocessor").value_or(0);
  const double blocks = std::max(1.0, std::floor(sm_threads / threads));
  // The next limit takes over once shared memory no longer is one.
  const double reachable = std::min({blocks, counters.get("launch__occupancy_limit_registers").value_or(blocks),
                                     counters.get("launch__occupancy_limit_blocks").value_or(blocks)});
  // Left to itself, the driver sets aside as much as the other limits let blocks use.
  if (const Amount set_aside = counters.get(metric::kSharedConfigBytes); set_aside && *set_aside < per_sm / 2) {
    const double each = bytes + counters.get(metric::kDriverSharedBytes).value_or(0);
    return {{"no_cache_preference"},
            100 * std::min(reachable, std::floor(ratio(per_sm, each))) * threads / sm_threads,
            strf("a preference for L1, which leaves an SM {} of shared memory", format_bytes(*set_aside)),
            "Drop `cudaFuncCachePreferL1`, or the low shared-memory carve-out, and let the driver choose.",
            "Kernels then have less L1. Results do not change."};
  }
  constexpr double kMostReservedBytes = 1024;  // What the driver keeps of each block's, from Ampere on.
  const double budget = per_sm / reachable - counters.get(metric::kDriverSharedBytes).value_or(kMostReservedBytes);
  return {{"less_shared_memory"},
          100 * reachable * threads / sm_threads,
          bytes > 0 ? strf("{} of shared memory a block", format_bytes(bytes)) : "shared memory",
          strf("Ask for only the shared memory that a block uses{}, or use smaller tiles.",
               budget > 0 ? strf(" (at most {})", format_bytes(budget)) : ""),
          "Smaller tiles reuse less data; too small a request makes accesses run out of bounds."};
}

std::optional<Proposal> check_occupancy(const Counters& counters, const KernelModel& model) {
  constexpr double kEnoughPct = 70;  // Above this, more warps rarely hide more latency.
  constexpr double kTinyBlock = 64;  // Blocks this small end faster than the GPU starts new ones.
  constexpr double kAchievablePct = 85;
  const double possible = counters.at(metric::kTheoreticalOccupancy), threads = *counters.threads_per_block();
  const double achieved = counters.get(metric::kOccupancy).value_or(possible);
  // With under a wave of blocks it is the grid that leaves places empty.
  if (possible <= 0 || threads < 1 || counters.get(metric::kWaves).value_or(1) < 0.9) return std::nullopt;
  const OccupancyLimit limiter = counters.occupancy_limit();
  const bool is_block_size =
      limiter == OccupancyLimit::kBlockSize || (limiter == OccupancyLimit::kNone && threads <= kTinyBlock);
  const double now =
      is_block_size && threads <= kTinyBlock ? std::min(possible, 100 * achieved / kAchievablePct) : possible;
  if (now >= kEnoughPct || (limiter == OccupancyLimit::kNone && !is_block_size) || limiter == OccupancyLimit::kBarriers)
    return std::nullopt;

  Amount most_threads = counters.get("device__attribute_max_threads_per_multiprocessor");
  if (const Amount warps = counters.get(metric::kTheoreticalWarps); warps && !most_threads)
    most_threads = 32 * 100 * *warps / possible;
  if (most_threads < threads) return std::nullopt;
  const double sm_threads = *most_threads;

  const Work& work = model.work();
  // A product trades occupancy for large tiles on purpose.
  if (work.is_product && !is_block_size) return std::nullopt;
  const std::optional<Lift> lift = is_block_size ? usual_blocks(counters, threads, sm_threads)
                                   : limiter == OccupancyLimit::kRegisters
                                       ? fewer_registers(counters, work, threads, sm_threads)
                                       : less_shared_memory(counters, threads, sm_threads);
  if (!lift) return std::nullopt;
  const Lift& remedy = *lift;
  const double lanes_used = is_block_size ? threads / (32 * std::ceil(threads / 32)) : 1;
  FixEffect effect;
  effect.keep_latency(lanes_used * now / remedy.occupancy_pct).keep_waves(lanes_used * possible / remedy.occupancy_pct);
  effect.keep_sm_work(lanes_used).keep(Unit::kL1, lanes_used);
  return Proposal{
      {.fix = remedy.fix,
       .basis = counters.stalls().empty() ? Basis::kHypothesis : Basis::kPredicted,
       .title = "keeps too few warps on each SM",
       .summary = strf("occupancy {} ({} possible), limited by {}; {}", format_percent(achieved),
                       format_percent(possible), remedy.cause, busiest_units(model)),
       .evidence = counters.cite({metric::kOccupancy, metric::kTheoreticalOccupancy, metric::kRegisters,
                                  metric::kBlockSize, "launch__occupancy_limit_registers",
                                  "launch__occupancy_limit_shared_mem", "launch__occupancy_limit_blocks"}),
       .action = remedy.action,
       .why = "An SM hides one warp's wait by running another, so with few warps it idles.",
       .risks = remedy.risks,
       .expect = strf("Possible occupancy rises to {}, with no local memory.", format_percent(remedy.occupancy_pct))},
      effect,
      !is_block_size || threads > kTinyBlock || works_together(counters),
      is_block_size || remedy.fix.name == "no_cache_preference" ? Effort::kLaunch : Effort::kEdit};
}

const Listed<KernelRule> kOccupancyRule({.cause = Cause("low_occupancy"),
                                         .precedence = 100,
                                         .check = check_occupancy,
                                         .needs = {{metric::kTheoreticalOccupancy}, {metric::kBlockSize}},
                                         .reads = {metric::kOccupancy, metric::kOccupancyLimits,
                                                   metric::kTheoreticalWarps, metric::kRegisters,
                                                   metric::kDriverSharedBytes, metric::kSharedConfigBytes,
                                                   metric::kWaves, metric::kInstructions, metric::kStalls}});

}  // namespace
}  // namespace hotwarp::diagnose
