// Shown by FP64 beside conversions from float, or by a slow FP64 pipe that is busy. The fix removes both.
#include "base/pattern.hpp"
#include "diagnose/kernel/rules.hpp"
#include "diagnose/kernel/traffic.hpp"

namespace hotwarp::diagnose {
namespace {

// On gaming and inference GPUs FP64 runs at 1/32 or 1/64 of FP32's rate, and on the others at half.
bool has_slow_fp64(const Counters& counters) {
  return counters.get("device__attribute_single_to_double_precision_perf_ratio") > 4;
}

// FP64 instructions, and conversions between float and double.
std::pair<double, double> count_doubles(const Counters& counters, const KernelModel& model) {
  if (!counters.launch().opcodes.empty()) {
    const double arithmetic = counters.executed({"DADD", "DMUL", "DFMA", "DSETP", "DMNMX"});
    return {arithmetic,
            counters.executed({"F2F.F64", "F2F.F32.F64"}) + (arithmetic > 0 ? counters.executed_exactly("F2F") : 0)};
  }
  // Text has no opcodes. Conversions run on the special-function pipe, so suspect them if that is the busier beside
  // FP64. The two pipes take an instruction for every two and every eight that can be issued.
  const double per_load = ratio(counters.instructions().value_or(0), model.load(Unit::kIssue));
  if (model.load(Unit::kSpecial) <= model.load(Unit::kFp64)) return {0, 0};
  return {per_load * model.load(Unit::kFp64) / 2, per_load * model.load(Unit::kSpecial) / 8};
}

// Each float that is computed on in double is converted. So if more 8-byte values are loaded and stored than are
// converted, the data itself is double.
bool has_double_data(const Counters& counters, const Work& work, double conversions) {
  double accesses = 0;
  for (const Instruction& one : counters.code().instructions)
    accesses += one.memory.space == Space::kGlobal && one.memory.bytes == 8 ? one.executed : 0;
  return work.type == MathType::kFp64 && accesses > conversions;
}

std::optional<SourceLocation> double_line(const Counters& counters) {
  static const Pattern kLooksDouble(
      R"(\bdouble\b|\d\.\d*([eE][-+]?\d+)?([^\w.]|$)|\b(pow|exp|log|sin|cos|tanh?|sqrt)\s*\(|M_PI)");
  const auto named = worst_line(counters, [](auto& line) {
    return kLooksDouble.found_in(line.location.text) ? on_line(line, metric::kExecuted) : 0;
  });
  return named ? named : worst_line(counters, [](auto& line) { return on_line(line, metric::kSamples); });
}

std::optional<Proposal> check_fp64(const Counters& counters, const KernelModel& model) {
  const double all = counters.instructions().value_or(0);
  const auto [arithmetic, conversions] = count_doubles(counters, model);
  // Doubles that never meet a float were chosen, and are worth questioning only where they cost many times more.
  constexpr double kNoticeableLoad = 0.5;
  const bool is_mixed =
      conversions > 0 && arithmetic > conversions / 100 && !has_double_data(counters, model.work(), conversions);
  if (!is_mixed && !(has_slow_fp64(counters) && model.load(Unit::kFp64) > kNoticeableLoad)) return std::nullopt;

  // Far more arithmetic than conversions, with constants moved in for it, is a library function; float's has half the
  // terms.
  constexpr double kOperationsInLibraryCall = 8;
  const double constants = std::min(counters.executed({"UMOV"}), 2 * arithmetic);
  const bool calls_library = arithmetic > kOperationsInLibraryCall * conversions && constants > arithmetic / 4;
  const double left = 1 - ratio(conversions + (calls_library ? arithmetic / 2 + constants : 0), all);
  const double slow_conversions = conversions + counters.executed({"I2F.F64"});
  const double special = conversions + counters.executed({"MUFU", "F2I", "I2F.", "FCHK", "POPC", "FLO"});
  FixEffect effect;
  effect.keep(Unit::kFp64, 0).keep(Unit::kSpecial, 1 - ratio(slow_conversions, special)).keep(Unit::kIssue, left);
  if (const Traffic traffic(counters);
      calls_library && counters.executed({"F2I.F64"}) > 0 && traffic.shared_part_of_l1 < 0.5) {
    effect.keep(Unit::kL1,
                share_needed(traffic.l2, traffic.global));  // Double's sine loads its coefficients from a table.
  }
  effect.keep_latency(
      1 - counters.stall_share({"math_pipe_throttle", "mio_throttle", "short_scoreboard", "tex_throttle", "wait"}) *
              ratio(arithmetic + conversions, all));
  return Proposal{
      {.fix = {"single_precision"},
       .basis = is_mixed && !counters.launch().opcodes.empty() ? Basis::kPredicted : Basis::kHypothesis,
       .title = is_mixed ? "computes in double on float data" : "computes in double on a GPU with slow FP64",
       .summary =
           (is_mixed ? strf("{} of its instructions are FP64 and {} convert to or from it; ",
                            format_percent(100 * ratio(arithmetic, all)), format_percent(100 * ratio(conversions, all)))
                     : "") +
           busiest_units(model),
       .evidence = counters.cite({metric::kFp64Pipe, metric::kSpecialPipe,
                                  "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum.per_cycle_elapsed"}),
       .action =
           is_mixed
               ? "Stay in float: write literals as `0.5f`, call `powf` and `sinf`, and keep no `double` temporaries."
               : "Use float wherever the accuracy allows it.",
       .why = "FP64 runs at half of FP32's rate at best, and a conversion at an eighth.",
       .risks = "Results lose precision, most of all in long sums: compare them within a tolerance.",
       .expect = "The FP64 pipe is idle.",
       .source = double_line(counters)},
      effect};
}

const Listed<KernelRule> kFp64Rule({.cause = Cause("fp64"),
                                    .precedence = 70,
                                    .check = check_fp64,
                                    .needs = {{metric::kOpcodes, metric::kFp64Pipe, metric::kFp64PipeWhileActive}},
                                    .reads = {metric::kInstructions, metric::kSpecialPipe, metric::kStalls,
                                              metric::kExecuted, metric::kSamples}});

}  // namespace
}  // namespace hotwarp::diagnose
