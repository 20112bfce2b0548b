// A tree in shared memory. The fix removes all but two of its barriers.
#include "diagnose/calibration.hpp"
#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

std::optional<Proposal> check_reduction(const Counters& counters, const KernelModel& model) {
  constexpr double kFewValues = 8;             // With more for each thread, the tree is the smaller part of the work.
  constexpr double kBarriersLeft = 2;          // Around the one exchange between warps.
  constexpr double kInstructionsPerLevel = 9;  // A test, two addresses and loads, the sum, a store and the barrier.
  const Work& work = model.work();
  if (!work.is_tree) return std::nullopt;
  const double values = work.per_warp(work.loads.requests), barriers = work.per_warp(work.barriers);
  const bool only_sums = work.stores.bytes < work.loads.bytes / 16 && values <= kFewValues;
  const double gone = 1 - kBarriersLeft / barriers;
  FixEffect effect = FixEffect::rewritten(model.traffic_share() / calibration::kSummingDramShare);
  if (!only_sums || model.traffic_share() < 0.05) {
    effect = FixEffect();
    const double shared = work.shared_loads.requests + work.shared_stores.requests;
    const double of_l1 = 1 - gone * ratio(shared, shared + work.loads.requests + work.stores.requests) / 2;
    const double of_instructions =
        1 - gone * std::min(0.7, ratio(kInstructionsPerLevel * work.barriers, work.instructions));
    effect.keep_instructions(of_instructions)
        .keep(Unit::kControl, 1 - gone)
        .keep(Unit::kL1, of_l1)
        .keep(Unit::kLoadStore, of_l1);
    effect.keep_latency(1 - gone * counters.stall_share({"barrier", "short_scoreboard", "mio_throttle"}));
  }
  return Proposal{
      {.fix = {only_sums ? "sum_in_registers" : "reduce_by_shuffles"},
       .title = "reduces through a tree in shared memory",
       .summary = strf("a thread loads {}, passes {} barriers and runs {} instructions; {}",
                       format_plural(static_cast<std::uint64_t>(std::max(1.0, values + 0.5)), "value"),
                       format_number(barriers), format_number(work.per_warp(work.instructions)), busiest_units(model)),
       .evidence =
           counters.cite({metric::kInstructions, metric::kWavefronts, metric::kUnpredicatedLanes, metric::kDram}),
       .action = only_sums
                     ? "Let each thread first add up 16 or more values in a register, with fewer blocks or a warp for "
                       "each row. Then combine the sums with shuffles, or `cub::BlockReduce`."
                     : "Combine within each warp by shuffles, and pass only one value a warp through shared memory, "
                       "as `cub::BlockReduce` and `BlockScan` do.",
       .why = "Each level of the tree costs every warp a barrier, while ever fewer threads have anything to add.",
       .risks = "Floating-point sums change order, and so rounding.",
       .expect = "One or two barriers a warp, and DRAM near its peak.",
       .source = line_of(
           counters,
           worst_instruction(counters, [](auto& one) { return one.memory.loads(Space::kShared) ? one.executed : 0; }))},
      effect,
      false,
      Effort::kRewrite};
}

const Listed<KernelRule> kReductionRule({.cause = Cause("reduction"),
                                         .precedence = 85,
                                         .check = check_reduction,
                                         .needs = {{metric::kOpcodes}, {metric::kMemoryType}},
                                         .reads = {metric::kStalls, metric::kInstructions}});

}  // namespace
}  // namespace hotwarp::diagnose
