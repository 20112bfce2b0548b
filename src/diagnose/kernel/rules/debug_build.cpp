// Code that was built with -G. Nothing else is then said of the kernel.
#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

// Unoptimised code copies every value between registers, and reaches all memory through generic addresses.
std::optional<Proposal> check_debug_build(const Counters& counters, const KernelModel& model) {
  constexpr double kManyMoves = 0.25;                 // Optimised code has a few percent.
  constexpr double kLeft = 0.1, kLatencyLeft = 0.25;  // Of its instructions; and loads can then be issued together.
  const Work& work = model.work();
  const double moves = ratio(counters.executed({"MOV"}), work.instructions);
  const bool is_generic = counters.executed({"LDG", "STG", "LDS", "STS"}) == 0;
  const std::optional<bool> is_marked = counters.code().is_debug_build;
  if (moves < kManyMoves || !is_marked.value_or(is_generic)) return std::nullopt;
  const double left = std::max(kLeft, ratio(work.arithmetic, work.instructions));
  const double local = counters.sum(metric::kLocalLoadSectors, metric::kLocalStoreSectors)
                           .value_or(counters.get(metric::kLocalSectors).value_or(0));
  const double global = 1 - ratio(local, local + work.loads.sectors + work.stores.sectors);
  FixEffect effect;
  effect.keep_sm_work(left).keep_latency(counters.stall_share({"long_scoreboard"}) * kLatencyLeft + left);
  effect.keep(Unit::kL1, global).keep(Unit::kL2, global);
  return Proposal{
      {.fix = {"drop_debug_flag"},
       .title = "was compiled for the debugger, without optimisation",
       .summary = strf("{}{} of its instructions only copy registers", is_marked ? "it was built with `-G`, and " : "",
                       format_percent(100 * moves)),
       .evidence = counters.cite({metric::kInstructions, metric::kRegisters}),
       .action = "Build without `-G`, which CMake's and Visual Studio's debug settings may add, and profile again. "
                 "`-lineinfo` gives lines at no cost.",
       .why =
           "`-G` turns off inlining, unrolling and register allocation, so no other counter describes the real kernel.",
       .risks = "A race that the slow code hid may show.",
       .expect = "Several times fewer instructions."},
      effect,
      false,
      Effort::kLaunch};
}

const Listed<KernelRule> kDebugBuildRule({.cause = Cause("debug_build"),
                                          .precedence = 0,
                                          .check = check_debug_build,
                                          .needs = {{metric::kOpcodes}},
                                          .reads = {metric::kInstructions, metric::kStalls},
                                          .silences_others = true});

}  // namespace
}  // namespace hotwarp::diagnose
