#include <cmath>

#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

// An instruction that no lane ever runs, such as the scaling of tiny values around a root, is no divergence.
double working_lanes(const Counters& counters, double active) {
  double executed = 0, threads = 0;
  for (const Instruction& one : counters.code().instructions)
    executed += one.threads > 0 ? one.executed : 0, threads += one.threads;
  return executed > 0 ? threads / executed : counters.get(metric::kUnpredicatedLanes).value_or(active);
}

std::optional<Suspect> check_divergence(const Counters& counters, const KernelModel& model) {
  // Bounds checks and last iterations idle up to a tenth of the lanes in sound code, and loop predicates as many again.
  constexpr double kConverged = 0.9, kUnpredicated = 0.8;
  const double threads = std::max(1.0, counters.threads_per_block().value_or(32));
  const double launched = threads / std::ceil(threads / 32);  // Lanes that the block leaves empty are not divergence.
  const double active = counters.get(metric::kLanes).value_or(launched);
  const double working = working_lanes(counters, active);
  const double lanes = working < kUnpredicated * active ? working : active;
  const double used = lanes / launched;
  // A tree idles its lanes by its nature, and no regrouping changes that.
  if (used >= kConverged || used <= 0 || model.work().is_tree) return std::nullopt;

  Relief relief;
  relief.keep_sm_work(used).keep_latency(
      1 -
      (1 - used) * counters.stall_share({"wait", "branch_resolving", "selected", "not_selected", "math_pipe_throttle",
                                         "no_instruction", "dispatch_stall", "short_scoreboard"}));
  return Suspect{
      {.fix = {"regroup_work"},
       .title = "diverges within its warps",
       .summary = strf("{} of {} lanes work on an average instruction; {}", format_number(lanes),
                       format_number(launched), busiest_units(model)),
       .evidence = counters.cite({metric::kLanes, metric::kUnpredicatedLanes, metric::kUniformBranches, metric::kSm}),
       .action =
           "Sort or regroup the work so that the 32 threads of a warp take the same branch and loop equally long.",
       .why = "A warp runs every path that any of its threads takes, with the other lanes switched off.",
       .risks = "Regrouping costs a pass of its own and can scatter memory accesses; the gain depends on the input.",
       .expect = "Close to 32 active threads per instruction.",
       .source = worst_line(counters,
                            [](auto& line) {
                              return 32 * on_line(line, metric::kExecuted) - on_line(line, metric::kExecutedByThreads);
                            })},
      relief,
      false,
      Effort::kRewrite};
}

const Listed<KernelRule> kDivergenceRule({.cause = Cause("divergence"),
                                          .precedence = 90,
                                          .check = check_divergence,
                                          .needs = {{metric::kLanes, metric::kUnpredicatedLanes}},
                                          .reads = {metric::kBlockSize, metric::kUniformBranches, metric::kStalls,
                                                    metric::kExecuted, metric::kExecutedByThreads}});

}  // namespace
}  // namespace hotwarp::diagnose
