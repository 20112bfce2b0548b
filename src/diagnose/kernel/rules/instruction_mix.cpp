// Exact divisions and roots, integer divisions, and precise functions. The last are seen only where the report has the
// source, and the call is on the line itself.
#include <array>

#include "base/pattern.hpp"
#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

struct SlowOperation {
  const char *name, *fix, *action;
  double wasted = 0;  // Issue slots.
  std::optional<SourceLocation> source = {};
};

// By the instruction that marks the operation, or else by the source's text.
std::optional<SourceLocation> busiest_line_with(const Counters& counters, const Pattern& opcode,
                                                const Pattern& pattern) {
  const Instruction* marked =
      worst_instruction(counters, [&](auto& one) { return opcode.found_in(one.sass.opcode()) ? one.executed : 0; });
  if (auto line = line_of(counters, marked); line && pattern.found_in(line->text)) return line;
  return worst_line(counters, [&](auto& line) {
    return pattern.found_in(line.location.text) ? on_line(line, metric::kExecuted) : 0;
  });
}

// These are inlined as plain arithmetic, so only the source shows them. An intrinsic takes eight slots' time on the
// special-function pipe, against some 25 instructions for a sine, 20 for a logarithm and 10 for an exponential.
SlowOperation precise_functions(const Counters& counters) {
  static const std::array<std::pair<Pattern, double>, 3> kWastedShares{
      {{Pattern(R"(\b(pow|sin|cos|sincos|tan)f?\s*\()"), 0.7},
       {Pattern(R"(\b(log|log2|log10|tanh)f?\s*\()"), 0.55},
       {Pattern(R"(\b(exp|exp10)f?\s*\()"), 0.25}}};
  const auto wasted_on = [](const SourceLine& line) {
    const auto call = std::find_if(kWastedShares.begin(), kWastedShares.end(),
                                   [&](auto& one) { return one.first.found_in(line.location.text); });
    return call == kWastedShares.end() ? 0 : call->second * on_line(line, metric::kExecuted);
  };
  SlowOperation functions{
      "precise math functions", "math_intrinsics",
      "Call the intrinsics (`__sinf`, `__expf`, `__powf`, `__logf`), and multiply for small whole powers."};
  // Double versions are the FP64 rule's, and a sine on the special-function pipe means fast math is already on.
  if (counters.executed({"DFMA", "MUFU.SIN", "MUFU.COS", "MUFU.LG2"}) > 0) return functions;
  for (const SourceLine& line : counters.launch().lines) functions.wasted += wasted_on(line);
  functions.source = worst_line(counters, wasted_on);
  return functions;
}

// What exact divisions and roots run for zeros and tiny values: subroutines after the kernel's last exit.
double slow_path_instructions(const Counters& counters) {
  constexpr double kUsualLength = 20;
  const KernelCode& code = counters.code();
  if (!code.has_sass())
    return kUsualLength * std::min(counters.executed({"CALL"}), counters.executed({"FCHK", "MUFU.RSQ", "MUFU.RCP"}));
  double executed = 0;
  for (const Instruction& one : code.instructions) {
    executed = one.sass.opcode() == "EXIT" ? 0 : executed + one.executed;
  }
  return std::min(
      executed,
      5 * kUsualLength * std::min(counters.executed({"CALL"}), counters.executed({"FCHK", "MUFU.RSQ", "MUFU.RCP"})));
}

std::optional<Proposal> check_instruction_mix(const Counters& counters, const KernelModel& model) {
  // A correctly rounded division, which FCHK marks, takes about eight instructions where `__fdividef` takes two.
  // Dividing integers by a variable takes a high multiply and about six more, where a mask or a shift takes one.
  constexpr double kSavedPerDivision = 6, kSavedPerModulo = 6, kSavedPerRoot = 8.5;
  constexpr double kNegligibleShare = 0.1;
  static const Pattern kDivides("[^/]/[^/*]"), kDividesOrWraps(R"(([^/]/|%)=?\s*[A-Za-z_(])"),
      kRoots(R"(\b(sqrt|hypot|norm\dd)f?\s*\()"), kDivision("^FCHK"), kModulo(R"(^I2F\..*RP)"), kRoot(R"(^MUFU\.RSQ$)"),
      kOfDouble("64H$"), kDividesOrRoots(R"([^/]/[^/*]|\bsqrt\s*\()");
  const double divisions = counters.executed({"FCHK"});
  const bool divides_by_variable = counters.executed({"I2F.U32.RP", "I2F.RP", "I2F.U64.RP"}) > 0;
  // `sqrtf` and `1 / x` check their operand too, and so each has a branch that the warp must meet again after.
  // The approximate root, with no exact division beside it, shows that the flags are already set.
  const bool is_approximate = divisions == 0 && counters.executed({"MUFU.SQRT"}) > 0;
  const double branches = is_approximate ? 0 : std::max(0.0, counters.executed({"BSSY"}) - divisions),
               fixups = counters.executed({"FFMA"}) / 2;
  const double roots = std::min({counters.executed_exactly("MUFU.RSQ"), branches, fixups});
  const double reciprocals = std::clamp(
      counters.executed_exactly("MUFU.RCP") - divisions - counters.executed({"I2F.U32.RP", "I2F.RP", "I2F.U64.RP"}),
      0.0, std::min(branches, fixups) - roots);
  // The flags for precision, and fast math, change only floats.
  const bool is_double = counters.executed({"MUFU.RCP64H", "MUFU.RSQ64H"}) > divisions + roots + reciprocals;
  // A division of 64-bit integers is a subroutine too.
  const bool is_long = counters.executed({"I2F.U64.RP"}) > divisions + roots + reciprocals;
  const double all_slow_paths = slow_path_instructions(counters), long_paths = is_long ? all_slow_paths : 0,
               slow_paths = is_double || is_long ? 0 : all_slow_paths;
  const std::array operations{
      SlowOperation{"exact divisions", "fast_division",
                    "Compile with `--prec-div=false --prec-sqrt=false`, or multiply by a reciprocal computed once.",
                    kSavedPerDivision * divisions + (roots > divisions ? 0 : slow_paths + kSavedPerRoot * reciprocals),
                    busiest_line_with(counters, kDivision, kDivides)},
      SlowOperation{
          "integer divisions", "constant_divisor",
          is_long
              ? "Divide 32-bit integers where the values fit, or make the divisor a compile-time constant or a "
                "power of two. No compiler flag changes these."
              : "Make the divisor a compile-time constant or a power of two, or step the index instead of dividing.",
          divides_by_variable ? std::max(long_paths, kSavedPerModulo * counters.executed({"IMAD.HI"})) : 0,
          busiest_line_with(counters, kModulo, kDividesOrWraps)},
      SlowOperation{"exact square roots", "fast_roots",
                    "Compile with `--prec-div=false --prec-sqrt=false`, or write `rsqrtf(x)` for `1 / sqrtf(x)`.",
                    kSavedPerRoot * roots + (roots > divisions ? slow_paths + kSavedPerRoot * reciprocals : 0),
                    busiest_line_with(counters, kRoot, kRoots)},
      SlowOperation{"divisions and roots of doubles", "avoid_double_division",
                    "Multiply by a reciprocal computed once, or skip the operation where its operand is zero, which "
                    "takes a slow subroutine. No compiler flag changes these for doubles.",
                    all_slow_paths - slow_paths - long_paths, busiest_line_with(counters, kOfDouble, kDividesOrRoots)},
      precise_functions(counters)};
  const SlowOperation& worst =
      *std::max_element(operations.begin(), operations.end(), [](auto& a, auto& b) { return a.wasted < b.wasted; });
  double all_wasted = 0;
  for (const SlowOperation& one : operations) all_wasted += one.wasted;
  const double wasted = std::min(0.9, ratio(all_wasted, counters.instructions().value_or(0)));
  if (wasted < kNegligibleShare) return std::nullopt;

  FixEffect effect;
  effect.keep_instructions(1 - wasted)
      .keep(Unit::kSpecial,
            1 - ratio(divisions + std::min(roots, reciprocals), counters.executed({"MUFU", "FCHK", "F2F", "F2I"})));
  effect.keep(Unit::kControl, 1 - wasted)
      .keep_latency(1 - wasted * (1 - counters.stall_share({"long_scoreboard", "barrier", "lg_throttle", "drain"})));
  const bool is_integer = &worst == &operations[1];
  return Proposal{
      {.fix = {worst.fix},
       .title = strf("spends its instructions on {}", worst.name),
       .summary =
           strf("about {} of its instructions are avoidable; {}", format_percent(100 * wasted), busiest_units(model)),
       .evidence = counters.cite({metric::kInstructions, metric::kSpecialPipe, metric::kSm}),
       .action = worst.action,
       .why = "The GPU has no single instruction for these, so each is a long sequence.",
       .risks = is_integer ? "The code then handles fewer sizes; results do not change."
                : &worst == &operations[3]
                    ? "A reciprocal rounds differently, and `0 / 0` is no longer NaN if it is skipped."
                    : "Intrinsics lose a few bits, and more for large arguments: compare results within a tolerance.",
       .expect = "Fewer instructions executed.",
       .source = worst.source},
      effect};
}

const Listed<KernelRule> kInstructionMixRule({.cause = Cause("instruction_mix"),
                                              .precedence = 80,
                                              .check = check_instruction_mix,
                                              .needs = {{metric::kOpcodes}, {metric::kInstructions, metric::kExecuted}},
                                              .reads = {metric::kExecuted, metric::kStalls}});

}  // namespace
}  // namespace hotwarp::diagnose
