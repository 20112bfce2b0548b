// The average SM ends well before the busiest. The fix removes that imbalance.
#include <cmath>

#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

std::optional<Proposal> check_tail(const Counters& counters, const KernelModel& model) {
  constexpr double kEven = 0.92;  // Blocks start and finish unevenly enough to cost a few percent in any kernel.
  const double waves = counters.at(metric::kWaves);
  if (waves <= 0 || counters.blocks() <= counters.sm_count() || counters.is_estimated()) return std::nullopt;
  // A last wave that is thin on every SM leaves none idle, and shows as occupancy below what is possible.
  const double filled = waves > 1 ? waves / std::ceil(waves) : 1;
  const Amount achieved = counters.get(metric::kOccupancy), possible = counters.get(metric::kTheoreticalOccupancy);
  const double used = std::min(
      model.balance(), achieved > 0 && possible > 0 ? std::max(filled, *achieved / *possible * model.balance()) : 1);
  if (used >= kEven) return std::nullopt;

  const Amount sms = counters.sm_count();
  const double per_sm = sms > 0 ? *counters.blocks() / *sms : 1;
  const bool is_geometry = std::min(filled, per_sm / std::ceil(per_sm)) < kEven;
  // Uneven blocks show only against the busiest SM, and in a grid large enough to have been even.
  // One block that sums up after the others costs a sound kernel up to a quarter.
  constexpr double kFarFromEven = 0.75;
  if (!is_geometry && (waves < 0.5 || used > kFarFromEven || !counters.get(metric::kBusiestSmCycles)))
    return std::nullopt;
  // A loop over whole items takes as many rounds as there were waves, and splitting an item is a rewrite.
  const bool has_items = model.work().has_item_per_block();
  if (has_items && used > kFarFromEven) return std::nullopt;
  // Where all SMs work to the end, a last wave that is over half full still hides most waits.
  const bool is_balanced = model.balance() >= kEven;
  if (is_geometry && is_balanced && waves - std::floor(waves) > 0.5) return std::nullopt;
  FixEffect effect;
  effect.spread_evenly().keep_latency(used);
  if (const auto& loop = model.work().uneven_loop; loop && !is_geometry) {
    Advice advice = share_long_lists(counters, *loop);
    advice.summary += strf("; the average SM works {} as long as the busiest", format_percent(100 * model.balance()));
    return Proposal{advice, effect, false, Effort::kRewrite};
  }
  const std::string wave = format_number(std::round(*counters.blocks() / waves));
  // A grid-stride loop only spreads the last round over the SMs, and gives up their taking blocks as they come free.
  const std::string filling =
      has_items     ? strf("Give each block a smaller piece, or launch a multiple of {} blocks at a time.", wave)
      : is_balanced ? "Launch several times as many threads with less work for each."
                    : strf(
                          "Launch several times as many threads with less work for each, or share the work evenly "
                          "among {} blocks with a grid-stride loop.",
                          wave);
  return Proposal{
      {.fix = {is_geometry ? "fill_last_wave" : "balance_blocks"},
       .basis = counters.stalls().empty() ? Basis::kHypothesis : Basis::kPredicted,
       .title = is_geometry ? "ends with a nearly empty wave of blocks" : "waits for a few long blocks",
       .summary = strf("{} waves of blocks; the average SM works {} as long as the busiest", format_number(waves),
                       format_percent(100 * model.balance())),
       .evidence = counters.cite(
           {metric::kWaves, metric::kGridSize, metric::kActiveCycles, metric::kBusiestSmCycles, metric::kOccupancy}),
       .action = is_geometry ? filling : "Give blocks equal work: split the long ones, or start them first.",
       .why = "The kernel lasts until its last block ends, however few SMs are still working.",
       .risks = "A grid fitted to one GPU's SM count suits no other, so compute it at run time.",
       .expect = "The average SM is active for nearly the whole kernel."},
      effect,
      false,
      is_geometry ? Effort::kEdit : Effort::kRewrite};
}

const Listed<KernelRule> kTailRule({.cause = Cause("tail"),
                                    .precedence = 20,
                                    .check = check_tail,
                                    .needs = {{metric::kWaves}, {metric::kGridSize}},
                                    .reads = {metric::kSmCount, metric::kOccupancy, metric::kTheoreticalOccupancy,
                                              metric::kActiveCycles, metric::kBusiestSmCycles, metric::kStalls}});

}  // namespace
}  // namespace hotwarp::diagnose
