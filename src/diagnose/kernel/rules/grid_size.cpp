// Shown by fewer blocks than SMs, or well under a wave. The fix removes idle SMs, and latency in step with the warps
// gained.
#include <cmath>

#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

std::optional<Proposal> check_grid_size(const Counters& counters, const KernelModel& model) {
  // Splitting work finer than this leaves threads that do little but find their index.
  constexpr double kFewestInstructionsPerWarp = 20;
  // Three quarters of a wave hide latency about as well as a whole one.
  constexpr double kEnoughWaves = 0.75;
  const auto blocks = counters.blocks(), sms = counters.sm_count(), threads = counters.threads_per_block();
  if (*blocks < 1 || *threads < 1) return std::nullopt;
  const Work& work = model.work();
  const bool leaves_sms_idle = *blocks < *sms;
  // Each block or thread has a problem of its own, whose steps follow each other.
  const bool is_serial = work.has_recurrence || work.takes_rounds();
  if (work.works_in_place() || (is_serial && !leaves_sms_idle)) return std::nullopt;
  if (!leaves_sms_idle) {
    // Each thread has a list, and more threads would share it. That pays for long lists alone, which have their rule.
    if (work.is_indexed()) return std::nullopt;
    // With every SM at work and warps waiting on their own arithmetic, the chain is what to change.
    const bool waits_on_itself =
        counters.stall_share({"wait", "short_scoreboard"}) > counters.stall_share({"long_scoreboard"});
    if (counters.get(metric::kWaves).value_or(1) >= kEnoughWaves || waits_on_itself) return std::nullopt;
  }

  const double warps = *blocks * std::ceil(*threads / 32);
  const double places =
      *sms * counters.get("device__attribute_max_warps_per_multiprocessor").value_or(48) *
      std::max(counters.get(metric::kTheoreticalOccupancy).value_or(100), *threads < 128 ? 100.0 : 0.0) / 100;
  const double lanes_used = *threads / (32 * std::ceil(*threads / 32));
  double more_warps = places / warps / lanes_used;
  if (const auto executed = counters.instructions())
    more_warps = std::min(more_warps, *executed / warps / kFewestInstructionsPerWarp);
  FixEffect effect;
  effect.keep_latency(1 / std::max(more_warps, 1.0));
  if (more_warps > 1) effect.spread_evenly().keep_sm_work(lanes_used).keep(Unit::kL1, lanes_used);
  // A block of several dimensions, or with shared memory, is a tile of the problem, and the problem sets their number.
  const KernelLaunch& kernel = counters.launch().kernel;
  const bool is_tile =
      (kernel.shape && kernel.shape->block.y > 1) || (work.is_product && kernel.shared_bytes_per_block > 0);
  const double needed = std::ceil(places / std::ceil(*threads / 32) / *blocks);
  // It has as many blocks as would be advised. They are small, which is another matter.
  if (!leaves_sms_idle && !is_tile && *blocks >= std::ceil(places / 8)) return std::nullopt;
  Advice advice{
      .title = "launches too few blocks",
      .summary = strf("{} of {} for {} SMs; {}", format_plural(static_cast<std::uint64_t>(*blocks), "block"),
                      format_plural(static_cast<std::uint64_t>(*threads), "thread"), *sms, busiest_units(model)),
      .evidence = counters.cite({metric::kGridSize, metric::kBlockSize, metric::kWaves, metric::kOccupancy}),
      .why = leaves_sms_idle ? "A block runs on one SM, so the other SMs have nothing to do."
                             : "Each SM has too few warps to cover one warp's wait with another's work.",
      .expect = "At least one full wave, and a unit near its peak."};
  if (is_serial) {
    advice.basis = Basis::kHypothesis;
    advice.action =
        "Each iteration of its loop needs the last, so that loop cannot be split. Do several problems in "
        "one launch, give a block's independent warps blocks of their own, or use a parallel scan.";
    advice.risks = "Warps that share memory or a barrier must stay in one block.";
    return Proposal{advice, {}, true, Effort::kRewrite};
  }
  // Threads that each take a value or two and work on it for long may be running chains that cannot be cut.
  constexpr double kFewValues = 4;
  const double requests = work.per_warp(work.loads.requests + work.stores.requests);
  const bool may_be_serial = requests > 0 && requests <= kFewValues && work.barriers == 0;
  advice.fix = is_tile ? Fix{"split_tiles", {{"times", needed}}}
                       : Fix{"more_blocks", {{"blocks", std::ceil(places / 8)}, {"threads", 256}}};
  if (may_be_serial || (!leaves_sms_idle && counters.stalls().empty())) advice.basis = Basis::kHypothesis;
  advice.action = is_tile
                      ? strf(
                            "Its {} tiles are too few: the GPU needs {} times as many. Split the loop inside each over "
                            "`gridDim.z` and add up the parts, or do several problems in one launch.",
                            format_number(*blocks), format_number(needed))
                      : strf(
                            "Split the work over at least {} blocks of 256 threads, and size the grid from the "
                            "data or the SM count.",
                            format_number(std::ceil(places / 8)));
  advice.risks =
      may_be_serial
          ? "Each thread has its own few values, so this pays only if the iterations of its loop are independent."
          : "The work must be divisible. Blocks cannot wait for each other, and a reduction changes its order and "
            "so its rounding.";
  return Proposal{advice, effect, may_be_serial, Effort::kLaunch};
}

const Listed<KernelRule> kGridSizeRule({.cause = Cause("small_grid"),
                                        .precedence = 10,
                                        .check = check_grid_size,
                                        .needs = {{metric::kGridSize}, {metric::kBlockSize}, {metric::kSmCount}},
                                        .reads = {metric::kWaves, metric::kStalls, metric::kTheoreticalOccupancy,
                                                  metric::kInstructions}});

}  // namespace
}  // namespace hotwarp::diagnose
