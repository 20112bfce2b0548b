#include "diagnose/kernel/likeliest.hpp"

#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

struct Guess {
  Cause cause;
  const char *fix, *title, *sign, *action;
  double left;  // Of the busiest unit's work and of the waiting. It is what the mildest common form of the flaw leaves.
};

constexpr Guess kScattered{Cause("uncoalesced"),
                           "coalesce",
                           "probably accesses global memory uncoalesced",
                           "the caches work far harder than the SM or DRAM",
                           "Make neighbouring threads touch neighbouring addresses.",
                           0.25};
constexpr Guess kConflicting{Cause("bank_conflicts"),
                             "pad_rows",
                             "probably has shared-memory bank conflicts",
                             "it uses shared memory, and L1 works far harder than the instructions that feed it",
                             "Pad or swizzle the shared array, so that a warp's threads fall in different banks.",
                             0.5};
constexpr Guess kUntiled{Cause("missing_reuse"),
                         "tile",
                         "probably loads the same data again and again",
                         "its loads fill L1, and few of them reach DRAM",
                         "Let each thread compute several results from values that it loads once.",
                         0.5};
constexpr Guess kNarrow{Cause("narrow_accesses"),
                        "widen_accesses",
                        "probably moves too few bytes a thread",
                        "it streams from DRAM with all the warps it can have, and still fills no unit",
                        "Give each thread 16 bytes of each array, in one load or store.",
                        0.25};

const Guess* guess_from_loads(const Counters& counters, const KernelModel& model) {
  constexpr double kBusy = 0.65;        // Nsight Compute's line, on the scale of what units sustain.
  constexpr double kFewRegisters = 48;  // Too few to hold a tile.
  constexpr double kStreams = 0.15, kFullPct = 70;
  const double dram = model.load(Unit::kDram), l2 = model.load(Unit::kL2), l1 = model.load(Unit::kL1);
  const double sm = counters.at(metric::kSm) / 100;
  const bool has_shared = counters.launch().kernel.shared_bytes_per_block > 0;
  if (l1 > kBusy && sm < l1 / 2 && dram < l1 / 1.5) return has_shared ? &kConflicting : &kScattered;
  if (l2 > kBusy && sm < l2 / 2 && dram < l2 / 2) return &kScattered;
  if (l1 > kBusy && dram < kStreams && counters.get(metric::kRegisters).value_or(kFewRegisters) < kFewRegisters)
    return &kUntiled;
  const bool streams = dram > kStreams && std::max({dram, l2 - kStreams, l1, sm}) < kBusy && !has_shared;
  return streams && counters.get(metric::kOccupancy) > kFullPct ? &kNarrow : nullptr;
}

}  // namespace

void add_likeliest_flaw(const Counters& counters, const KernelModel& model, CounterStudy& study) {
  const Guess* guess = counters.is_estimated() ? nullptr : guess_from_loads(counters, model);
  if (guess == nullptr || std::ranges::count(study.unchecked, guess->cause, &Unchecked::cause) == 0) return;
  FixEffect effect;
  effect.keep_latency(guess->left).keep_waves(guess->left);
  if (guess != &kNarrow) effect.keep(Unit::kL1, guess->left).keep(Unit::kLoadStore, guess->left);
  if (guess == &kScattered) effect.keep(Unit::kL2, guess->left);
  Flaw flaw{{.cause = guess->cause,
             .fix = {guess->fix},
             .basis = Basis::kHypothesis,
             .title = guess->title,
             .summary = strf("{} ({}); the counters that would prove it were not collected", guess->sign,
                             busiest_units(model)),
             .evidence = counters.cite({metric::kSm, metric::kL1, metric::kL2, metric::kDram, metric::kOccupancy}),
             .action = guess->action,
             .why = "This is the most common cause of this pattern.",
             .risks = "Other causes look the same here, so collect the full counters before a large change."},
            model.saving(effect)};
  if (guess == &kNarrow) flaw.fix.settings["values"] = 4;
  flaw.saving.low = 0;
  study.flaws.insert(
      std::ranges::find_if(study.flaws, [&](const Flaw& one) { return one.saving.value < flaw.saving.value; }), flaw);
}

}  // namespace hotwarp::diagnose
