// Coalesced accesses of under 16 bytes that no loaded index leads to, with warps waiting on them. The fix removes
// latency and index arithmetic in step with the width.
#include <cmath>

#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

// Instructions that would serve several values at once: indices, bounds, and sums across the warp.
double count_overhead(const Counters& counters, const Work& work) {
  constexpr double kPerAccess = 10, kPerWarp = 16, kPerDivision = 20, kPerShuffle = 3, kPerBarrier = 9;
  const double divisions = counters.executed({"I2F.U32.RP", "I2F.RP", "I2F.U64.RP"});
  return std::min(kPerAccess * (work.loads.requests + work.stores.requests) + kPerWarp * work.warps +
                      kPerDivision * divisions + kPerShuffle * work.shuffles + kPerBarrier * work.barriers,
                  work.instructions - work.arithmetic + divisions);
}

// DRAM is kept busy by the bytes that are under way, and a warp has few loads under way whatever their width.
std::optional<Proposal> check_narrow_accesses(const Counters& counters, const KernelModel& model) {
  constexpr double kWidest = 16;
  constexpr double kCoalesced = 1.3;  // A misaligned request takes five sectors for four.
  constexpr double kStreams = 0.1;    // Of DRAM's peak. Below it, something else holds the kernel.
  constexpr double kMostly = 0.5, kBusyIssue = 0.6;
  const Work& work = model.work();
  // A loop that cannot be shortened is widened by having fewer threads, which puts no more bytes in flight unless
  // blocks were waiting for a place.
  if (work.is_indexed() || (work.has_recurrence && counters.get(metric::kWaves).value_or(1) < 1)) return std::nullopt;
  // Loads that a warp's lanes share, or that few of them make, cannot be widened.
  const auto streamed = [&](const Instruction& one) {
    const AccessSite* site = counters.site_of(one);
    const bool is_run =
        (site == nullptr || 2 * site->samples.front().distinct(1) > site->samples.front().lanes()) &&
        one.ideal_sectors * kSectorBytes > 0.75 * kWarpLanes * one.memory.bytes * ratio(one.threads, kWarpLanes) &&
        one.threads > 0 && one.sectors < kCoalesced * one.ideal_sectors;
    return one.memory.space == Space::kGlobal && one.memory.reads != one.memory.writes && is_run
               ? one.threads * one.memory.bytes
               : 0;
  };
  double bytes = 0, threads = 0;
  for (const Instruction& one : counters.code().instructions)
    bytes += streamed(one), threads += streamed(one) > 0 ? one.threads : 0;
  const double width = threads > 0 ? std::exp2(std::round(std::log2(bytes / threads))) : 0, left = width / kWidest;
  const double other_accesses = counters.executed({"ATOM", "RED.", "LDL", "STL"}) + counters.executed_exactly("RED");
  const bool goes_through_tile = work.shared_stores.bytes > work.loads.bytes / 2;
  // What is loaded many times over is better loaded less often.
  const bool wants_tile =
      work.is_product || work.is_stencil ||
      (work.reuse() > 3 && work.per_warp(work.loads.requests) > 32 && model.traffic_share() < 2.5 * kStreams);
  if (width == 0 || left > 0.6 || bytes < kMostly * (work.loads.bytes + work.stores.bytes) || goes_through_tile ||
      other_accesses > kMostly * work.loads.requests || wants_tile || model.traffic_share() < kStreams ||
      work.loads.sectors + work.stores.sectors > 1.5 * (work.loads.ideal_sectors + work.stores.ideal_sectors))
    return std::nullopt;
  // Without counters, the time in a double's library function would look like waiting.
  if (counters.is_estimated() && counters.executed({"F2F.F64"}) > 0) return std::nullopt;
  const double on_memory = counters.stall_share({"long_scoreboard", "lg_throttle", "drain"});
  const double on_sums = counters.stall_share({"barrier", "mio_throttle"}) +
                         (work.shuffles > work.loads.requests ? counters.stall_share({"short_scoreboard"}) : 0);
  const double waiting = on_memory + (model.load(Unit::kIssue) < kBusyIssue ? on_sums : 0);
  const double overhead = ratio(count_overhead(counters, work), work.instructions);
  const bool is_all_indexing = work.per_warp(work.loads.requests) <= 4 && overhead > 0.75;
  if (!counters.stalls().empty() && waiting < kMostly && !is_all_indexing) return std::nullopt;

  const double special =
      ratio(counters.executed({"MUFU.EX2", "MUFU.TANH", "MUFU.LG2", "MUFU.RSQ", "MUFU.SIN", "MUFU.COS", "MUFU.SQRT"}),
            counters.executed({"MUFU", "I2F.", "F2I"}));
  FixEffect effect;
  effect.keep_instructions(1 - overhead * (1 - std::sqrt(left) / 1.5))
      .keep(Unit::kSpecial, counters.executed({"IMAD.HI"}) > 0 ? std::max(special, left) : 1)
      .keep(Unit::kLoadStore, left)
      .keep(Unit::kControl, left)
      .keep(Unit::kL1, work.shuffles > work.loads.requests ? left : std::sqrt(left))
      .keep(Unit::kL2, width < 4 ? 0.85 : 1)  // Its requests are then for whole lines.
      .keep_latency(left)
      .keep_waves(left);
  const double values = kWidest / width;
  return Proposal{
      {.fix = {"widen_accesses", {{"values", values}, {"bytes", width}}},
       .basis = counters.is_estimated() ? Basis::kHypothesis : Basis::kPredicted,
       .title = strf("moves only {} bytes a thread in each access", format_number(width)),
       .summary = strf("its accesses are coalesced, but too few bytes are in flight to saturate DRAM; {}",
                       busiest_units(model)),
       .evidence = counters.cite({metric::kLoadRequests, metric::kStoreRequests, metric::kInstructions, metric::kDram}),
       .action = strf("Give each thread {} neighbouring values, moved in one 16-byte access, and shrink the grid or "
                      "the loop to match.",
                      values),
       .why = "DRAM needs tens of kilobytes in flight for each SM, and every access also costs its index and its "
              "bounds check.",
       .risks = "The arrays and their rows must be aligned to 16 bytes, and a remainder needs its own loop.",
       .expect = "Fewer requests, and DRAM near its peak.",
       .source =
           line_of(counters,
                   worst_instruction(counters, [&](auto& one) { return streamed(one) * (one.memory.reads ? 2 : 1); }))},
      effect};
}

const Listed<KernelRule> kNarrowAccessesRule({.cause = Cause("narrow_accesses"),
                                              .precedence = 105,
                                              .check = check_narrow_accesses,
                                              .needs = {{metric::kMemoryType}, {metric::kOpcodes}},
                                              .reads = {metric::kStalls, metric::kInstructions}});

}  // namespace
}  // namespace hotwarp::diagnose
