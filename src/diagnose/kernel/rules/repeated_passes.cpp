// Data that DRAM delivers more than once.
#include <cmath>

#include "diagnose/kernel/rules.hpp"
#include "diagnose/kernel/traffic.hpp"

namespace hotwarp::diagnose {
namespace {

struct Passes {
  double count = 0, bytes = 0;  // Of each.
  const Instruction* last = nullptr;
};

// Loops that follow each other and load as much as the largest. A loop's remainder counts with it.
Passes find_passes(const KernelCode& code) {
  constexpr double kAlike = 0.9;
  std::vector<Passes> stretches;
  std::vector<bool> is_taken(code.instructions.size());
  for (const Loop loop : code.loops()) {
    Passes one;
    for (std::size_t i = loop.first; i <= loop.last; ++i) {
      if (is_taken[i] || !code.instructions[i].memory.loads(Space::kGlobal)) continue;
      is_taken[i] = true;
      one = {1, one.bytes + kSectorBytes * code.instructions[i].ideal_sectors, &code.instructions[i]};
    }
    if (one.count > 0) stretches.push_back(one);
  }
  Passes passes;
  for (const Passes& one : stretches) passes.bytes = std::max(passes.bytes, one.bytes);
  for (const Passes& one : stretches) {
    if (one.bytes > kAlike * passes.bytes) ++passes.count, passes.last = std::max(passes.last, one.last);
  }
  return passes;
}

// Only a footprint tells data that comes twice from more data. Without one, three alike loops suggest it.
std::optional<double> bytes_needed(const Counters& counters, const Work& work, const Passes& passes) {
  constexpr double kRereadByFootprint = 1.4, kRereadByLoops = 2.5;
  const double delivered = kSectorBytes * *Traffic(counters).dram_reads;
  const double needed = work.has_footprint ? *work.data_bytes : passes.bytes;
  const bool is_reread = delivered > (work.has_footprint ? kRereadByFootprint : kRereadByLoops) * needed;
  // Scattered loads bring whole pairs of sectors, which is no second reading.
  if (!is_reread || needed == 0 || work.loads.ideal_bytes() < kRereadByFootprint * needed) return std::nullopt;
  return needed;
}

Proposal read_once(const Counters& counters, const KernelModel& model, double needed) {
  const Traffic traffic(counters);
  const double excess = *traffic.dram_reads - needed / kSectorBytes, left = 1 - ratio(excess, traffic.dram.value_or(0));
  // Warps wait for L2's hits too, which stay. A miss takes about three times as long.
  constexpr double kSlowerMiss = 3;
  const double in_misses = traffic.l2 > 0 ? std::min(1.0, kSlowerMiss * *traffic.dram_reads / *traffic.l2) : 1;
  FixEffect effect;
  effect.keep(Unit::kDram, left)
      .keep(Unit::kL2, 1 - (1 - left) * in_misses)
      .keep_latency(1 - (1 - left) * in_misses * counters.stall_share({"long_scoreboard", "lg_throttle"}));
  return {{.basis = model.work().has_footprint && !counters.is_estimated() ? Basis::kPredicted : Basis::kHypothesis,
           .summary = strf("DRAM delivers {} for {} of data; {}", format_bytes(kSectorBytes * *traffic.dram_reads),
                           format_bytes(needed), busiest_units(model)),
           .evidence = counters.cite({metric::kDramReadBytes, metric::kL2Reads, metric::kL2Hit, metric::kDram}),
           .why = "The running blocks together hold more than the caches do, so it is gone when they come back to it.",
           .expect = "DRAM's reads fall to the size of the data."},
          effect,
          false,
          Effort::kRewrite};
}

std::optional<Proposal> check_repeated_passes(const Counters& counters, const KernelModel& model) {
  // Such loops look things up, and are no passes over a block's own data.
  if (model.work().is_indexed() || model.work().loads_tables) return std::nullopt;
  const Passes passes = find_passes(counters.code());
  const auto needed = bytes_needed(counters, model.work(), passes);
  if (!needed || passes.count < (model.work().has_footprint ? 2 : 3)) return std::nullopt;
  const double for_block = ratio(*needed, counters.blocks().value_or(0));
  constexpr double kRegisterBytes = 128 << 10;  // Half of an SM's.
  const bool fits = for_block <= std::max(kRegisterBytes, counters.gpu().shared_bytes_per_sm);
  if (!fits && passes.count < 3) return std::nullopt;
  // What does not fit takes one pass to sum it up, and one to use the sums.
  Proposal proposal = read_once(counters, model, *needed * (fits ? 1 : 2));
  proposal.advice.fix = {fits ? "keep_between_passes" : "merge_passes", {{"bytes", std::round(for_block)}}};
  proposal.advice.title = strf("reads {} from DRAM in each of {} passes",
                               array_at(counters, passes.last).value_or("its input"), passes.count);
  proposal.advice.action =
      fits ? strf("Keep a block's {} in registers or shared memory during the first pass, with up to 1,024 threads.",
                  format_bytes(for_block))
           : "Gather all the statistics in one pass, as online softmax and Welford's variance do.";
  proposal.advice.risks =
      fits ? "It then handles rows only up to some length, and fewer blocks fit an SM." : "Rounding changes.";
  proposal.advice.source = line_of(counters, passes.last);
  proposal.effort = Effort::kEdit;
  return proposal;
}

std::optional<Proposal> check_cache_misses(const Counters& counters, const KernelModel& model) {
  const Passes passes = find_passes(counters.code());
  const auto needed =
      model.work().has_footprint && passes.count < 2 ? bytes_needed(counters, model.work(), passes) : std::nullopt;
  if (!needed) return std::nullopt;
  Proposal proposal = read_once(counters, model, *needed);
  proposal.advice.fix = {"reorder_work"};
  proposal.advice.title = "fetches the same data from DRAM again and again";
  proposal.advice.action =
      "Do all that needs a piece of the data together: swap the loops or the grid's dimensions, or go tile by tile.";
  proposal.advice.risks = "Sums may change order, and the other arrays may then be the ones that are read again.";
  proposal.advice.source =
      line_of(counters, worst_instruction(counters, [](auto& one) { return one.memory.reads ? one.sectors : 0; }));
  return proposal;
}

const Listed<KernelRule> kRepeatedPassesRule({.cause = Cause("repeated_passes"),
                                              .precedence = 122,
                                              .check = check_repeated_passes,
                                              .needs = {{metric::kMemoryType},
                                                        {metric::kDramReadBytes, metric::kL2ReadMisses}},
                                              .reads = {metric::kStalls}});
const Listed<KernelRule> kCacheMissesRule({.cause = Cause("cache_misses"),
                                           .precedence = 124,
                                           .check = check_cache_misses,
                                           .needs = {{metric::kDramReadBytes, metric::kL2ReadMisses}},
                                           .reads = {metric::kStalls}});

}  // namespace
}  // namespace hotwarp::diagnose
