// One kind of wait dominates, and no unit is full. Most other flaws share that symptom, so this one is the last resort.
#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

std::optional<Proposal> check_dependencies(const Counters& counters, const KernelModel& model) {
  constexpr double kDominant = 2.0 / 3;     // Below this, other waits would take its place.
  constexpr double kIndependentChains = 4;  // What unrolling or a 16-byte load gives.
  constexpr double kSaturated = 0.92;
  const double on_memory = counters.stall_share({"long_scoreboard"}),
               on_arithmetic = counters.stall_share({"wait", "short_scoreboard"});
  const double busiest =
      std::max({model.load(Unit::kDram), model.load(Unit::kL2), model.load(Unit::kL1), model.load(Unit::kIssue)});
  if (std::max(on_memory, on_arithmetic) < kDominant || busiest > kSaturated) return std::nullopt;

  const bool is_memory = on_memory > on_arithmetic;
  if (is_memory && model.work().is_walk()) return std::nullopt;  // Each load needs the last.
  FixEffect effect;
  effect.keep_latency(1 - (on_memory + on_arithmetic) * (1 - 1 / kIndependentChains))
      .keep_waves(1 / kIndependentChains);
  const std::string memory = stall_metric("long_scoreboard"), fixed = stall_metric("wait"),
                    shared = stall_metric("short_scoreboard");
  return Proposal{
      {.fix = {is_memory ? "load_ahead" : "independent_chains"},
       .basis = Basis::kHypothesis,  // The waiting is measured, but not that it can be avoided.
       .title = is_memory ? "has too few loads in flight" : "waits on one chain of dependent instructions",
       .summary =
           strf("warps wait for {} in {} of their cycles, with only {}", is_memory ? "a load" : "an earlier result",
                format_percent(100 * std::max(on_memory, on_arithmetic)), busiest_units(model)),
       .evidence = counters.cite({memory, fixed, shared, metric::kWarpLatency, metric::kOccupancy}),
       .action = is_memory
                     ? "Have each thread load several values before it uses any: `float4`, or an unrolled loop over "
                       "`__restrict__` pointers."
                     : "Give each thread several independent chains, such as four accumulators, or launch more warps.",
       .why = "No unit is full; each warp waits for one result at a time, and there are too few warps to cover that.",
       .risks = is_memory
                    ? "Vector loads need aligned data and a remainder loop; a chain of pointers cannot be loaded ahead."
                    : "Several accumulators change a sum's order and rounding, and take more registers.",
       .expect = "A unit near its peak.",
       .source = worst_line(counters, [](auto& line) { return on_line(line, metric::kSamples); })},
      effect,
      true};
}

// Atomics and scattered accesses look just like this, so their counters must be there to rule them out.
const Listed<KernelRule> kDependenciesRule({.cause = Cause("dependency_stalls"),
                                            .precedence = 140,
                                            .check = check_dependencies,
                                            .needs = {{metric::kStalls}, {metric::kAverageAtomics}, {metric::kSectors}},
                                            .reads = {metric::kSamples},
                                            .is_last_resort = true});

}  // namespace
}  // namespace hotwarp::diagnose
