// A thread for each term of a short sum, as for each entry of a small dense block.
#include <cmath>

#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

std::optional<Proposal> check_small_sums(const Counters& counters, const KernelModel& model) {
  constexpr double kLoadsOfOneTerm = 6;    // Two factors, and the indices that lead to them and to the result.
  constexpr double kLongestSum = 24;       // A whole warp's sum is a reduction, and has its own rule.
  constexpr double kLoadsUnderWay = 4;     // That a thread then has, where it now has one.
  constexpr double kLeftOfIndexing = 0.3;  // A row needs its indices once, but each term still its own address.
  const Work& work = model.work();
  const Instruction* result = worst_instruction(counters, [](const Instruction& one) {
    return one.memory.space == Space::kGlobal && one.memory.writes ? one.executed : 0;
  });
  if (result == nullptr || work.per_warp(work.shuffles) < 2 || work.per_warp(work.loads.requests) > kLoadsOfOneTerm ||
      work.loads.width() > 8 || work.per_warp(result->executed) < 0.5)
    return std::nullopt;
  const double terms = std::round(kWarpLanes * ratio(result->executed, result->threads));
  // With fewer threads it must still fill the GPU.
  if (terms < 3 || terms > kLongestSum || counters.at(metric::kWaves) < 2 * terms) return std::nullopt;

  FixEffect effect;
  effect.keep_sm_work(kLeftOfIndexing)
      .keep(Unit::kL1, 1 - ratio(work.shuffles, work.shuffles + work.loads.requests))
      .keep_latency(1 / std::min(terms, kLoadsUnderWay))
      .keep_waves(1 / terms);
  return Proposal{
      {.fix = {"thread_per_sum", {{"terms", terms}}},
       .title = "gives a thread to each term of a short sum",
       .summary =
           strf("a thread loads {} values and runs {} instructions, and about {} lanes then add up one result "
                "with {} shuffles; {}",
                format_number(work.per_warp(work.loads.requests)), format_number(work.per_warp(work.instructions)),
                terms, format_number(work.per_warp(work.shuffles)), busiest_units(model)),
       .evidence = counters.cite({metric::kInstructions, metric::kLoadRequests, metric::kWaves, metric::kDram}),
       .action =
           "Let one thread loop over all the terms of a result, such as a row of a small block, with 16-byte loads "
           "and no shuffles. Shrink the grid to match.",
       .why = "Each thread finds its indices, waits for one load and takes part in the sum, all for one multiply.",
       .risks = "The sums change order, and so their rounding. Wide loads need rows that are aligned to 16 bytes.",
       .expect = "No shuffles, several times fewer instructions, and DRAM near its peak.",
       .source = line_of(counters, worst_instruction(counters,
                                                     [](const Instruction& one) {
                                                       return one.memory.loads(Space::kGlobal) ? one.sectors : 0;
                                                     }))},
      effect};
}

const Listed<KernelRule> kSmallSumsRule({.cause = Cause("work_per_thread"),
                                         .precedence = 85,
                                         .check = check_small_sums,
                                         .needs = {{metric::kMemoryType}, {metric::kOpcodes}, {metric::kWaves}},
                                         .reads = {metric::kInstructions}});

}  // namespace
}  // namespace hotwarp::diagnose
