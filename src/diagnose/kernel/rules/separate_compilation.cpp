// Under -rdc, nothing is inlined from another file, and an atomic is waited for even if its result is not used.
#include "diagnose/kernel/rules.hpp"
#include "diagnose/kernel/traffic.hpp"

namespace hotwarp::diagnose {
namespace {

std::optional<Proposal> check_separate_compilation(const Counters& counters, const KernelModel& model) {
  // Arguments and results are moved, registers are saved, and nothing is scheduled across it.
  constexpr double kInstructionsPerCall = 20, kMostRemoved = 0.6;
  if (!counters.code().is_linked_without_lto) return std::nullopt;
  const auto calls_out = [](const Instruction& one) { return one.sass.opcode() == "CALL.ABS" ? one.executed : 0; };
  double calls = 0, atomics = 0;
  for (const Instruction& one : counters.code().instructions) {
    calls += calls_out(one);
    atomics += one.sass.opcode() == "ATOMG" && one.sass.operands().written == Sass::kZero ? one.executed : 0;
  }
  const Work& work = model.work();
  const double removed = std::min(kMostRemoved, ratio(kInstructionsPerCall * calls, work.instructions));
  const double draining = atomics > 0 ? counters.stall_share({"drain"}) : 0;
  if (removed + draining == 0) return std::nullopt;

  FixEffect effect;
  effect.keep_instructions(1 - removed).keep(Unit::kControl, 1 - removed).keep_latency((1 - removed) * (1 - draining));
  if (const Traffic traffic(counters); work.has_stack_of_calls && traffic.local && traffic.global)
    effect = effect + without_local_memory(counters, traffic);
  return Proposal{
      {.fix = {"link_time_optimisation"},
       .basis = Basis::kHypothesis,
       .title = "was compiled with `-rdc`, and linked without `-dlto`",
       .summary =
           removed > draining
               ? strf("a thread makes {} calls to other functions in its {} instructions",
                      format_number(work.per_warp(calls)), format_number(work.per_warp(work.instructions)))
               : strf("warps that are done wait for their atomics, whose results are not used, for {} of their cycles",
                      format_percent(100 * draining)),
       .evidence = counters.cite({metric::kInstructions, metric::kRegisters}),
       .action =
           "Add `-dlto` to nvcc when it compiles and when it links, or with `-gencode` compile for `code=lto_XX`. In "
           "CMake, set `INTERPROCEDURAL_OPTIMIZATION`. If no device code is called across files, drop `-rdc` instead.",
       .why = "The compiler sees one file at a time, so it cannot inline, and must assume the worst of what it cannot "
              "see.",
       .risks =
           "Inlining can take so many registers that it is slower, and may fuse arithmetic and so round differently.",
       .expect = "Fewer instructions and registers.",
       .source = line_of(counters, worst_instruction(counters, calls_out))},
      effect,
      true,
      Effort::kLaunch};
}

const Listed<KernelRule> kSeparateCompilationRule({.cause = Cause("separate_compilation"),
                                                   .precedence = 5,
                                                   .check = check_separate_compilation,
                                                   .needs = {{metric::kOpcodes}},
                                                   .reads = {metric::kInstructions, metric::kStalls}});

}  // namespace
}  // namespace hotwarp::diagnose
