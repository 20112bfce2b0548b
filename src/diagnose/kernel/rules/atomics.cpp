// Shown by the busiest L2 slice's atomic unit, or by retries in shared memory. The fix removes those atomics.
#include <map>

#include "base/text.hpp"
#include "diagnose/kernel/rules.hpp"
#include "diagnose/kernel/traffic.hpp"

namespace hotwarp::diagnose {
namespace {

// A shared atomic that the hardware lacks is a compare-and-swap loop: a load and four more instructions each time
// round.
constexpr double kInstructionsPerRetry = 6;

// As a share of L1's work. None that is not shown.
double shared_atomics_waste(const Counters& counters, const Traffic& traffic, double retries) {
  const Amount iterations = counters.get(metric::kSharedAtomics),
               issued = counters.get(metric::kSharedAtomicInstructions);
  const Amount all = counters.get(metric::kSharedWavefronts);
  if (!iterations || !issued || !all || !traffic.shared_part_of_l1) return 0;
  return *traffic.shared_part_of_l1 * std::min(1.0, ratio(*iterations - *issued + 2 * retries, *all));
}

// Atomics on a few addresses fill one slice of L2 and leave the average near zero, so without the busiest slice's
// counter they show only as a kernel that issues many and waits for memory with every unit idle.
bool only_atomics_explain(const Counters& counters, const KernelModel& model) {
  constexpr double kIdlePct = 30, kNoticeableShare = 0.2;
  const double atomics = counters.sum(metric::kReductions, metric::kExchanges).value_or(0);
  const Work& work = model.work();
  const std::vector<Share> units = model.busy_units();
  return atomics > kNoticeableShare * (work.loads.sectors + work.stores.sectors) &&
         (units.empty() || units.front().pct < kIdlePct) && counters.get(metric::kWaves).value_or(1) >= 0.5 &&
         counters.stall_share({"long_scoreboard", "lg_throttle", "drain"}) > 0.5;
}

std::string atomic_unit_phrase(Amount busiest, Amount average) {
  if (!busiest && !average) return "atomics are most of its requests, and no other unit explains its time";
  if (!busiest) return strf("L2's atomic unit is at {} of peak on average", format_percent(*average));
  return strf("L2's atomic unit is at {} of peak in its busiest slice{}", format_percent(*std::max(busiest, average)),
              average ? strf(" and {} on average", format_percent(*average)) : "");
}

// How many of an atomic's updates go to its most popular sector, by the sampled addresses.
double updates_of_one_sector(const Counters& counters, const Instruction& atomic) {
  const AccessSite* site = counters.site_of(atomic);
  if (site == nullptr || !atomic.memory.reads || !atomic.memory.writes || atomic.memory.space != Space::kGlobal)
    return 0;
  std::map<std::int64_t, double> lanes;
  double all = 0, most = 0;
  for (const WarpRequest& request : site->samples) {
    for (const std::optional<std::int64_t>& address : request.addresses) {
      if (address) ++all, most = std::max(most, ++lanes[*address / kSectorBytes]);
    }
  }
  return atomic.threads * ratio(most - 1, all);  // One lane is no meeting.
}

std::optional<Proposal> check_atomics(const Counters& counters, const KernelModel& model) {
  constexpr double kNoticeableLoad = 0.1;
  const Traffic traffic(counters);
  const double retries = counters.executed({"ATOMS.CAS"}), l1_waste = shared_atomics_waste(counters, traffic, retries);
  const bool is_inferred = !counters.has(metric::kBusiestSlice) && only_atomics_explain(counters, model);
  const double global_load = is_inferred ? 1 : model.load(Unit::kAtomics);
  const bool is_shared = l1_waste * model.load(Unit::kL1) > global_load;
  if (std::max(global_load, l1_waste * model.load(Unit::kL1)) < kNoticeableLoad) return std::nullopt;

  FixEffect effect;
  if (is_shared) {
    effect.keep(Unit::kL1, 1 - l1_waste)
        .keep_sm_work(1 - ratio(kInstructionsPerRetry * retries, counters.instructions().value_or(0)));
    effect.keep_latency(1 - l1_waste * counters.stall_share({"short_scoreboard", "mio_throttle", "barrier"}));
  } else {
    // Each atomic sector costs L2 a read and a write, on top of its own unit.
    const Amount sectors = counters.sum(metric::kReductions, metric::kExchanges);
    const double other_share = sectors && traffic.l2 ? 1 - ratio(2 * *sectors, 2 * *sectors + *traffic.l2) : 1;
    effect.keep(Unit::kAtomics, 0).keep(Unit::kL2, other_share).keep(Unit::kL1, other_share);
    effect.keep_latency(1 - global_load * global_load);  // A queue builds only as the unit fills.
  }
  constexpr double kConcentrated = 4;
  const Amount busiest = counters.get(metric::kBusiestSlice), average = counters.get(metric::kAverageAtomics);
  const bool is_contended =
      is_shared || is_inferred || counters.is_estimated() || (average && busiest > kConcentrated * *average);
  // The load is against the rate of one address. Atomics that are spread out do not queue below that.
  if (!is_contended && global_load < 1) return std::nullopt;
  // A queue that holds the kernel up backs up to its warps.
  if (!is_shared && !counters.stalls().empty() &&
      counters.stall_share({"long_scoreboard", "lg_throttle", "drain", "membar", "barrier"}) < kNoticeableLoad)
    return std::nullopt;
  const std::string seen =
      is_shared ? strf("shared atomics and their retries are {} of L1's work", format_percent(100 * l1_waste))
      : counters.is_estimated() && busiest ? strf("its atomics on one address, one after another, take {} of its time",
                                                  format_percent(100 * global_load))
                                           : atomic_unit_phrase(busiest, average);
  // Of several atomics, addresses show the one that queues. Stalls only hint at it, since not all are waited for.
  const auto crowded = line_of(counters, worst_instruction(counters, [&](const Instruction& one) {
                                 return is_contended && !is_shared ? updates_of_one_sector(counters, one) : 0;
                               }));
  const auto line_by = [&](const Counter& count) {
    return worst_line(counters,
                      [&](auto& line) { return contains(line.location.text, "atomic") ? on_line(line, count) : 0; });
  };
  const auto sampled = crowded ? crowded : line_by(metric::kSamples),
             named = sampled ? sampled : line_by(metric::kExecuted);
  const std::string in_array = in_array_at(
      counters, worst_instruction(counters, [&](const Instruction& one) {
        const bool is_atomic =
            one.memory.reads && one.memory.writes && (one.memory.space == Space::kShared) == is_shared;
        return is_atomic && (!named || line_of(counters, &one).value_or(*named).line == named->line) ? one.executed : 0;
      }));
  return Proposal{
      {.fix = {is_shared      ? "reduce_in_warp"
               : is_contended ? "reduce_in_block"
                              : "combine_updates"},
       .basis = is_inferred ? Basis::kHypothesis : Basis::kPredicted,
       .title = is_contended ? "queues up on atomics to a few addresses" : "issues more atomics than L2 keeps up with",
       .summary = in_array + (is_shared ? strf("{}; {}", seen, busiest_units(model)) : seen),
       .evidence = counters.cite({metric::kBusiestSlice, metric::kAverageAtomics, metric::kReductions,
                                  metric::kExchanges, metric::kSharedAtomics}),
       .action = is_shared
                     ? "Sum the lanes that share an address first (`cub::WarpReduce` if all do, or else find them with "
                       "`__match_any_sync`), and let one of them do the atomic."
                 : is_contended
                     ? "Combine in registers, then per block (shuffles, or bins in shared memory), and do one global "
                       "atomic per block and address. A counter of slots can reserve a whole block's at once."
                     : "Combine updates to one address within the thread, warp or block before the atomic, or "
                       "gather instead of scattering.",
       .why = "Atomics on one address run one after another, however many threads wait.",
       .risks =
           "Floating-point sums change order and so rounding; a missing `__syncthreads` around shared bins is a race.",
       .expect = "Atomic requests fall by orders of magnitude.",
       .source = named ? named : worst_line(counters, [](auto& line) { return on_line(line, metric::kSamples); })},
      effect,
      !is_contended};
}

const Listed<KernelRule> kAtomicsRule(
    {.cause = Cause("atomics"),
     .precedence = 30,
     .check = check_atomics,
     .needs = {{metric::kAverageAtomics, metric::kBusiestSlice, metric::kReductions}},
     .reads = {metric::kExchanges, metric::kSharedAtomics, metric::kSharedAtomicInstructions, metric::kSharedWavefronts,
               metric::kOpcodes, metric::kInstructions, metric::kStalls, metric::kExecuted, metric::kSamples}});

}  // namespace
}  // namespace hotwarp::diagnose
