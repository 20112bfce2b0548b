// A table in constant memory that each lane indexes differently.
#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

// Constant memory serves one address in an iteration. The iterations are counted on the pipe of barriers and branches.
std::optional<Proposal> check_constant_memory(const Counters& counters, const KernelModel& model) {
  constexpr double kIssuesPerIteration = 8, kBusy = 0.5, kClearlyReplayed = 4;
  const double loads = counters.executed({"LDC"}) - counters.executed({"LDCU"});
  const double iterations =
      model.work().instructions * ratio(model.load(Unit::kControl), model.load(Unit::kIssue)) / kIssuesPerIteration;
  const double needed = loads + counters.executed({"BAR", "BRA", "BRX", "S2R", "CALL", "RET"});
  const auto indexes = [](const Instruction& one) { return one.sass.indexes_constants() ? one.executed : 0; };
  double indexed = 0;
  for (const Instruction& one : counters.code().instructions) indexed += indexes(one);
  // Where the code shows loads with an index, it is enough that each takes two iterations, beyond that count's error.
  constexpr double kError = 0.2;
  const double least = indexed > 0 ? needed + std::max(indexed, kError * needed) : kClearlyReplayed * needed;
  if (loads == 0 || model.load(Unit::kControl) < kBusy || iterations < least) return std::nullopt;

  FixEffect effect;
  effect.keep(Unit::kControl, needed / iterations)
      .keep_latency(1 - counters.stall_share({"mio_throttle", "short_scoreboard"}));
  return Proposal{{.fix = {"table_in_shared"},
                   .title = "reads constant memory at another address in each thread",
                   .summary = strf("a load of a constant is replayed about {} times; {}",
                                   format_number((iterations - needed) / (indexed > 0 ? indexed : loads) + 1),
                                   busiest_units(model)),
                   .evidence = counters.cite({metric::kInstructions, metric::kSm}),
                   .action = "Copy the table to shared memory at the start of each block, or keep it in global memory.",
                   .why = "`__constant__` memory and kernel arguments serve a warp one address at a time.",
                   .risks = "The copy needs a barrier; results do not change.",
                   .expect = "The barrier and branch pipe is nearly idle.",
                   .source = line_of(counters, worst_instruction(counters, indexes))},
                  effect,
                  iterations < kClearlyReplayed * needed};
}

const Listed<KernelRule> kConstantMemoryRule({.cause = Cause("uncoalesced"),
                                              .precedence = 55,
                                              .check = check_constant_memory,
                                              .needs = {},
                                              .reads = {metric::kOpcodes, metric::kInstructions, metric::kStalls}});

}  // namespace
}  // namespace hotwarp::diagnose
