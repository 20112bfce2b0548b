// Shown by sectors of local memory, which are spills or an array that is indexed at run time.
#include "diagnose/kernel/rules.hpp"
#include "diagnose/kernel/traffic.hpp"

namespace hotwarp::diagnose {
namespace {

std::optional<Proposal> check_local_memory(const Counters& counters, const KernelModel& model) {
  constexpr double kNegligibleShare = 0.05;
  const Traffic traffic(counters);
  const double local_share = ratio(*traffic.local, *traffic.local + *traffic.global);
  if (local_share < kNegligibleShare || model.work().has_stack_of_calls) return std::nullopt;

  // An array that is indexed at run time also needs an address, and usually a loop test and a branch, for each access.
  constexpr double kInstructionsPerArrayAccess = 3.5;
  const double accesses =
      std::max(counters.executed({"LDL", "STL"}), counters.sum(metric::kLocalLoads, metric::kLocalStores).value_or(0));
  const double memory_instructions = std::max(accesses, counters.executed({"LD", "ST"}) - counters.executed({"LDC"}));
  const bool knows_spills = counters.get(metric::kSpills).has_value();
  const bool spills = !knows_spills || counters.at(metric::kSpills) > accesses / 2;
  const double all = counters.instructions().value_or(0);
  // A few spills beside a busy SM cost less than the warps that more registers would take from it.
  constexpr double kBusy = 0.5, kFewSpills = 0.1;
  if (knows_spills && spills && accesses < kFewSpills * all &&
      model.load(Unit::kIssue) > std::max({kBusy, model.load(Unit::kL1), model.load(Unit::kL2)}))
    return std::nullopt;
  const double arithmetic = counters.executed({"FADD", "FMUL", "FFMA", "FMNMX", "DADD", "DMUL", "DFMA"});
  const double left =
      std::max(1 - ratio(accesses * (spills ? 1 : kInstructionsPerArrayAccess), all), ratio(arithmetic, all));
  FixEffect effect = without_local_memory(counters, traffic);
  effect.keep(Unit::kLoadStore, 1 - ratio(accesses, memory_instructions))
      .keep(Unit::kIssue, left)
      .keep(Unit::kAlu, left);
  if (!spills) effect.keep(Unit::kFma, std::max(left, 0.5));  // That pipe does addresses too.

  constexpr const char* kUnspill =
      "Allow more registers (relax `__launch_bounds__` or `-maxrregcount`), or keep fewer values live.";
  constexpr const char* kUnindex =
      "Index the local array with constants only: `#pragma unroll` its loops, with a template for any bound that is "
      "not a constant. If an index is data, move it to shared memory.";
  return Proposal{
      {.fix = {!knows_spills ? "avoid_local_memory"
               : spills      ? "allow_more_registers"
                             : "index_with_constants"},
       .title = !knows_spills ? "uses local memory"
                : spills      ? "spills registers to local memory"
                              : "keeps an array in local memory",
       .summary =
           strf("{} of its memory traffic is local; {}", format_percent(100 * local_share), busiest_units(model)),
       .evidence = counters.cite(
           {metric::kLocalLoadSectors, metric::kLocalStoreSectors, metric::kSpills, metric::kRegisters, metric::kL2}),
       .action = !knows_spills ? strf("`-Xptxas -v` tells spills from a stack array. {} {}", kUnspill, kUnindex)
                 : spills      ? kUnspill
                               : kUnindex,
       .why = "Local memory is global memory, and every store to it goes through to L2.",
       .risks = "More registers lower occupancy, and unrolling enlarges the code; results do not change.",
       .expect = "No local loads or stores.",
       .source = worst_line(counters, [](auto& line) { return on_line(line, metric::kLocalSectors); })},
      effect,
      spills && counters.get(metric::kTheoreticalOccupancy) >= 100};  // The registers then cost warps.
}

const Listed<KernelRule> kLocalMemoryRule({.cause = Cause("local_memory"),
                                           .precedence = 40,
                                           .check = check_local_memory,
                                           .needs = {{metric::kLocalSectors, metric::kLocalLoadSectors},
                                                     {metric::kSectors, metric::kLoadSectors}},
                                           .reads = {metric::kSpills, metric::kOpcodes, metric::kInstructions,
                                                     metric::kStalls, metric::kLocalLoads, metric::kLocalStores}});

}  // namespace
}  // namespace hotwarp::diagnose
