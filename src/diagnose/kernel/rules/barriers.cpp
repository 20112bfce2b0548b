// Shown by stalls at barriers that are not waits for a load, or at fences if those are more. The fix removes that
// latency.
#include "base/text.hpp"
#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

// The wait is sampled on whatever follows the barrier, so look back from there for the barrier itself.
std::optional<SourceLocation> barrier_line(const Counters& counters) {
  const std::string samples = stall_samples_metric("barrier");
  const auto waiting = worst_line(counters, [&](auto& line) { return on_line(line, samples); });
  if (!waiting) return std::nullopt;
  const auto barrier = worst_line(counters, [&](const SourceLine& line) {
    const SourceLocation& at = line.location;
    return at.file == waiting->file && contains(at.text, "sync") ? (at.line <= waiting->line ? at.line : 1.0 / at.line)
                                                                 : 0;
  });
  return barrier ? barrier : waiting;
}

Proposal at_fences(const Counters& counters, const KernelModel& model, double waiting) {
  FixEffect effect;
  effect.keep_latency(1 - waiting);
  return {
      {.fix = {"fewer_fences"},
       .title = "spends its time at memory fences",
       .summary =
           strf("warps wait at fences for {} of their cycles; {}", format_percent(100 * waiting), busiest_units(model)),
       .evidence = counters.cite({stall_metric("membar"), metric::kWarpLatency}),
       .action =
           "Keep `__threadfence` only before a signal to another block, and once for all the writes that it covers. "
           "Within a block, `__syncthreads` already orders memory.",
       .why = "A fence holds its warp until all of its writes have reached L2.",
       .risks = "Without a fence, a block that is told that data is ready may read what was there before.",
       .expect = "No stalls at fences.",
       .source = worst_line(
           counters,
           [](auto& line) { return contains(line.location.text, "fence") ? on_line(line, metric::kExecuted) : 0; })},
      effect,
      true};
}

std::optional<Proposal> check_barriers(const Counters& counters, const KernelModel& model) {
  // Most kernels have no fence at all, so no share of waiting at one is ordinary.
  const double fences = counters.stall_share({"membar"});
  if (fences > counters.stall_share({"barrier"})) return at_fences(counters, model, fences);
  // Any kernel that stages data through shared memory waits at its barriers for up to about a third of the time.
  constexpr double kOrdinaryShare = 0.37;
  const double waiting = counters.stall_share({"barrier", "membar"});
  if (waiting < kOrdinaryShare || model.work().is_tree || model.work().is_product) return std::nullopt;

  // Warps that wait for a neighbour's load would otherwise wait for their own.
  const double own_share = waiting / (waiting + counters.stall_share({"long_scoreboard"}));
  const double barrier_share = ratio(counters.executed({"BAR"}), counters.instructions().value_or(0));
  constexpr double kFrequent = 0.03;
  const bool is_frequent = barrier_share > kFrequent;
  // At Nsight Compute's line for a busy unit, other warps fill the wait already.
  if (constexpr double kBusy = 0.6; !is_frequent && model.load(Unit::kIssue) > kBusy) return std::nullopt;
  FixEffect effect;
  effect.keep_latency(1 - waiting * own_share).keep(Unit::kIssue, 1 - barrier_share);
  effect.keep(Unit::kControl, 1 - ratio(counters.executed({"BAR"}), counters.executed({"BAR", "LDC", "BRX"})));
  const std::string stall = stall_metric("barrier");
  return Proposal{
      {.fix = {is_frequent ? "fewer_barriers" : "balance_warps"},
       .title = "spends its time at barriers",
       .summary = strf("warps wait at barriers for {} of their cycles; {}", format_percent(100 * waiting),
                       busiest_units(model)),
       .evidence = counters.cite({stall, metric::kWarpLatency, metric::kBlockSize}),
       .action = is_frequent
                     ? "Drop each `__syncthreads` that guards nothing, and use `__syncwarp` or shuffles for data that "
                       "stays in a warp."
                     : "Share the work before the barrier evenly among the block's warps, or use smaller blocks.",
       .why = "At a barrier every warp of the block waits for the slowest.",
       .risks = is_frequent
                    ? "Removing a barrier that is needed is a race: check with `compute-sanitizer --tool racecheck`."
                    : "Smaller blocks share less, and code that assumes their size must change too.",
       .expect = "Barrier stalls no longer lead.",
       .source = barrier_line(counters)},
      effect,
      true};
}

const Listed<KernelRule> kBarriersRule({.cause = Cause("barrier"),
                                        .precedence = 110,
                                        .check = check_barriers,
                                        .needs = {{metric::kStalls}},
                                        .reads = {metric::kOpcodes, metric::kInstructions, metric::kSamples,
                                                  metric::kExecuted}});

}  // namespace
}  // namespace hotwarp::diagnose
