// Shown by few active lanes outside a tree. No fix is proposed where nothing tells beforehand which threads belong
// together. A loop whose count each thread loads tells of uneven lists or, with a
// search in it, of unsorted look-ups. The fix fills the warps, less the time of any sort.
#include <cmath>

#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

// An instruction that no lane ever runs, such as the scaling of tiny values around a root, is no divergence.
double working_lanes(const Counters& counters, double active) {
  double executed = 0, threads = 0;
  for (const Instruction& one : counters.code().instructions)
    executed += one.threads > 0 ? one.executed : 0, threads += one.threads;
  // The access pass sees the lanes of memory instructions alone.
  return executed > 0 && counters.has(metric::kExecutedByThreads)
             ? threads / executed
             : counters.get(metric::kUnpredicatedLanes).value_or(active);
}

// Threads with like keys then go round as often, and search in the same places.
std::optional<Proposal> unsorted_lookups(const Counters& counters, const KernelModel& model, const UnevenLoop& loop) {
  // A radix sort moves each key and its index a few times each way, in about ten launches.
  constexpr double kSortBytes = 400, kSortNs = 50'000;
  const double sort_ns =
      kSortNs + 1e9 * ratio(kSortBytes * kWarpLanes * model.work().warps, counters.gpu().dram_bytes_per_s.value_or(0));
  const double used = loop.lanes / kWarpLanes;
  FixEffect effect;
  effect.keep_sm_work(used).keep(Unit::kL1, used).keep(Unit::kL2, used).keep(Unit::kDram, used).keep_latency(used);
  effect.keep_at_least(used + sort_ns / counters.at(metric::kDuration));
  return Proposal{
      {.fix = {"sort_work"},
       .title = "gives neighbouring threads unrelated look-ups",
       .summary =
           strf("each thread loads how often to go round its loop, and searches on its own there, so {} of 32 lanes "
                "work in an average iteration; {}",
                format_number(loop.lanes), busiest_units(model)),
       .evidence = counters.cite({metric::kLanes, metric::kSectors, metric::kIdealSectors}),
       .action =
           strf("Before the launch, sort the work by what sets that loop's count, and then by what it searches for "
                "(`thrust::sort_by_key`). The saving allows {} for the sort.",
                format_duration(sort_ns)),
       .why = "A warp lasts as long as its longest loop, and fetches a sector for each lane that looks elsewhere.",
       .risks = "The keys must be known before the launch, and each result must go back to its own place.",
       .expect = "Close to 32 active threads per instruction.",
       .source = line_of(counters, loop.branch)},
      effect,
      false,
      Effort::kRewrite};
}

// Whether most idle lanes were still there when the outermost loop around them began. Which threads belong together
// then changes from one iteration to the next, unless each loads a new item.
bool parts_ways_in_a_loop(const KernelCode& code, const Work& work, double lanes) {
  const auto idle = [&](Loop stretch) {
    double sum = 0;
    for (std::size_t i = stretch.first; i <= stretch.last; ++i)
      sum += kWarpLanes * code.instructions[i].executed - code.instructions[i].threads;
    return sum;
  };
  const std::vector<Loop> loops = code.has_sass() ? code.loops() : std::vector<Loop>();
  const double all = loops.empty() ? 0 : idle({0, code.instructions.size() - 1});
  const auto loop = std::find_if(loops.rbegin(), loops.rend(), [&](Loop one) { return 2 * idle(one) > all; });
  if (loop == loops.rend() || loop->first == 0) return false;
  const Instruction& before = code.instructions[loop->first - 1];
  const bool goes_through_items = work.loads.requests >= code.instructions[loop->first].executed && work.reuse() < 2;
  return ratio(before.threads, before.executed) > (lanes + kWarpLanes) / 2 && !goes_through_items;
}

std::optional<Proposal> check_divergence(const Counters& counters, const KernelModel& model) {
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

  const Work& work = model.work();
  if (work.uneven_loop && work.is_walk()) return unsorted_lookups(counters, model, *work.uneven_loop);

  FixEffect effect;
  effect.keep_sm_work(used).keep_latency(
      1 -
      (1 - used) * counters.stall_share({"wait", "branch_resolving", "selected", "not_selected", "math_pipe_throttle",
                                         "no_instruction", "dispatch_stall", "short_scoreboard"}));
  if (work.uneven_loop) return Proposal{share_long_lists(counters, *work.uneven_loop), effect, false, Effort::kRewrite};
  // Threads that are regrouped lose their neighbours' addresses, which eats up what a few more lanes would gain.
  if (used > 0.5 && work.loads.requests + work.shared_loads.requests > work.instructions / 50) return std::nullopt;
  Advice advice{
      .title = "diverges within its warps",
      .summary = strf("{} of {} lanes work on an average instruction; {}", format_number(lanes),
                      format_number(launched), busiest_units(model)),
      .evidence = counters.cite({metric::kLanes, metric::kUnpredicatedLanes, metric::kUniformBranches, metric::kSm}),
      .why = "A warp runs every path that any of its threads takes, with the other lanes switched off.",
      .risks = "Regrouping costs a pass of its own and can scatter memory accesses; the gain depends on the input.",
      .expect = "Close to 32 active threads per instruction.",
      .source = worst_line(counters, [](auto& line) {
        return 32 * on_line(line, metric::kExecuted) - on_line(line, metric::kExecutedByThreads);
      })};
  if (work.is_walk() || parts_ways_in_a_loop(counters.code(), work, lanes)) {
    advice.basis = Basis::kHypothesis;
    advice.action =
        "No sorting beforehand helps, since each thread finds its way as it goes. That takes another "
        "algorithm, such as one where a thread that is done takes up the next item inside the same loop. "
        "Try it with `hotwarp replay`.";
    return used < 0.5 ? std::optional(Proposal{advice, {}, true, Effort::kRewrite}) : std::nullopt;
  }
  advice.fix = {"regroup_work"};
  advice.action =
      "Sort or regroup the work so that the 32 threads of a warp take the same branch and loop equally long.";
  return Proposal{advice, effect, false, Effort::kRewrite};
}

const Listed<KernelRule> kDivergenceRule({.cause = Cause("divergence"),
                                          .precedence = 90,
                                          .check = check_divergence,
                                          .needs = {{metric::kLanes, metric::kUnpredicatedLanes}},
                                          .reads = {metric::kBlockSize, metric::kUniformBranches, metric::kStalls,
                                                    metric::kExecuted, metric::kExecutedByThreads}});

}  // namespace
}  // namespace hotwarp::diagnose
