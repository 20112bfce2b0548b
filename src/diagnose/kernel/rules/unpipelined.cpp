// A tiled product waits for its loads, and has no asynchronous copy. The fix removes that wait.
#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

// A tiled product that loads a tile, waits for it, and only then computes.
std::optional<Proposal> check_unpipelined(const Counters& counters, const KernelModel& model) {
  constexpr double kFewestTiles = 8;
  constexpr double kWaits = 0.25;  // Of warps' cycles. With less, other blocks already cover the loads.
  const Work& work = model.work();
  const bool is_staged =
      work.shared_stores.bytes > work.loads.bytes / 2 && work.per_warp(work.barriers) >= kFewestTiles;
  const double waiting = counters.stall_share({"long_scoreboard", "barrier", "lg_throttle"});
  const bool has_small_tiles = counters.get(metric::kTheoreticalOccupancy) > 45;
  if (!work.is_product || !is_staged || has_small_tiles || counters.executed({"LDGSTS", "UTMA", "UBLK"}) > 0 ||
      waiting < kWaits)
    return std::nullopt;

  // An asynchronous copy passes through L1 once, where a load and a store pass three times.
  const bool has_copies = counters.gpu().has_tf32 == true;  // Both came with Ampere.
  const double staging = work.loads.sectors / 2 + work.shared_stores.wavefronts;
  const double gone = has_copies ? ratio(2.0 / 3 * staging, staging + work.shared_loads.wavefronts) : 0;
  FixEffect effect;
  effect.keep_latency(1 - waiting).keep(Unit::kL1, 1 - gone).keep_at_least(1 - waiting);
  return Proposal{
      {.fix = {has_copies ? "pipeline_copies" : "double_buffer"},
       .title = "waits for each tile before it computes on it",
       .summary = strf("it stages tiles through registers, with few warps to cover the wait; {}", busiest_units(model)),
       .evidence = counters.cite(
           {stall_metric("long_scoreboard"), stall_metric("barrier"), metric::kOccupancy, metric::kTensorPipe}),
       .action =
           has_copies
               ? "Keep two or more tiles in shared memory, and fetch the next with `cp.async` or TMA while this one is "
                 "multiplied."
               : "Keep two tiles in shared memory, and load the next into registers before this one is multiplied.",
       .why = "While a block waits for its tile, its share of the SM's arithmetic is idle.",
       .risks = "It doubles the shared memory, and using a tile before its copy is awaited is a race.",
       .expect = "Few stalls on loads and barriers.",
       .source = line_of(
           counters,
           worst_instruction(counters, [](auto& one) { return one.memory.loads(Space::kGlobal) ? one.sectors : 0; }))},
      effect,
      false,
      Effort::kRewrite};
}

const Listed<KernelRule> kUnpipelinedRule({.cause = Cause("unpipelined"),
                                           .precedence = 125,
                                           .check = check_unpipelined,
                                           .needs = {{metric::kOpcodes}, {metric::kMemoryType}},
                                           .reads = {metric::kStalls, metric::kTheoreticalOccupancy}});

}  // namespace
}  // namespace hotwarp::diagnose
