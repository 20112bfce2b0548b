// Shown by more shared wavefronts than ideal. The fix removes as many as the best padding or swizzle does on the
// recorded addresses.
#include "diagnose/kernel/rules.hpp"
#include "diagnose/kernel/shared_layout.hpp"
#include "diagnose/kernel/traffic.hpp"

namespace hotwarp::diagnose {
namespace {

struct Unbanking {
  Fix fix;
  std::string action;
  double conflicts_left = 0;
};

Unbanking by_trial(const SharedLayout& layout, double element_bytes, bool is_strided) {
  const auto in_bytes = [](std::int64_t size) { return static_cast<double>(size); };
  // Among addresses that come from the data, some padding always does a little better by chance.
  if (layout.row == 0 || (!is_strided && layout.conflicts_left > 0.5)) {
    // Lanes at a fixed stride can be dealt out anew. Addresses that come from the data can at best be sorted.
    return {{"regroup_lanes"},
            "No padding or swizzle of rows helps these addresses: let a warp's threads take consecutive words instead, "
            "as with an array for each field of a struct.",
            is_strided        ? 0
            : layout.row == 0 ? 0.5
                              : layout.conflicts_left};
  }
  if (layout.padding == 0) {
    return {{"swizzle_rows", {{"row_bytes", in_bytes(layout.row)}, {"unit_bytes", in_bytes(layout.unit)}}},
            strf("In each row of {} bytes, XOR the number of each {}-byte piece with the row's number, for loads and "
                 "stores alike. Padding does less for these addresses.",
                 layout.row, layout.unit),
            layout.conflicts_left};
  }
  const double row = in_bytes(layout.row) / element_bytes, padding = in_bytes(layout.padding) / element_bytes;
  return {
      {"pad_rows", {{"elements", padding}, {"row", row}, {"bytes", in_bytes(layout.padding)}}},
      strf(
          "Pad the shared array's rows of {} bytes by {}, so that {} {}-byte elements become {}. Tried on the recorded "
          "addresses, that removes {} of the conflicts.",
          layout.row, layout.padding, row, element_bytes, row + padding,
          format_percent(100 * (1 - layout.conflicts_left))),
      layout.conflicts_left};
}

// Without the addresses, only two cases tell their padding.
Unbanking unbanking(const Counters& counters, const Work& work, const Instruction* worst) {
  if (work.is_tree) {
    return {{"sequential_addressing"},
            "Start the tree with the widest step and halve it, so that thread `t` adds element `t + step` to its own."};
  }
  const int bytes = worst == nullptr ? 0 : worst->memory.bytes;
  if (const AccessSite* site = worst == nullptr ? nullptr : counters.site_of(*worst)) {
    const int element_bytes = work.matrix_multiplies > 0                   ? 2
                              : bytes == 8 && work.type == MathType::kFp64 ? 8
                                                                           : std::min(bytes, 4);
    return by_trial(best_shared_layout(*counters.accesses(), *site), std::max(element_bytes, 1),
                    site->samples.front().lane_stride().has_value());
  }
  constexpr double kDownAColumn = 8;  // So many ways leave no room for runs of neighbours.
  if (bytes == 16 || work.matrix_multiplies > 0)
    return {{"pad_rows", {{"bytes", 16}}},
            "Pad each row of the shared array by 16 bytes, or swizzle its 16-byte pieces."};
  if (worst != nullptr && worst->wavefronts >= kDownAColumn * worst->ideal_wavefronts)
    return {{"pad_rows", {{"elements", 1}}}, "Pad each row of the shared array by one element."};
  return {{"pad_rows"},
          "Change the shared array's row length so that the rows under one warp start in different banks: if 16 lanes "
          "lie along a row, an odd multiple of 16 words. `hotwarp profile` finds the padding from the addresses."};
}

std::optional<Proposal> check_bank_conflicts(const Counters& counters, const KernelModel& model) {
  constexpr double kNegligibleShare = 0.9;  // Arbitration with other traffic alone can add a tenth.
  // Atomics on one address take turns too, as do copies whose data arrives in pieces. Padding does nothing for those.
  const auto conflicts_at = [](const Instruction& one) {
    return one.memory.loads(Space::kShared) || one.memory.stores(Space::kShared) ? one.wavefronts - one.ideal_wavefronts
                                                                                 : 0;
  };
  Amount wavefronts = counters.get(metric::kWavefronts), excess = counters.get(metric::kExcessWavefronts);
  if (const Amount ideal = counters.get(metric::kIdealWavefronts); wavefronts && ideal) excess = *wavefronts - *ideal;
  const bool is_exact = wavefronts && excess;
  if (!is_exact) {
    wavefronts = counters.get(metric::kSharedWavefronts);
    excess = counters.sum(metric::kLoadConflicts, metric::kStoreConflicts);
  } else if (counters.has(metric::kMemoryType)) {
    excess = 0;
    for (const Instruction& one : counters.code().instructions) *excess += conflicts_at(one);
  } else if (const Amount of_atomics = counters.get(metric::kAtomicConflicts)) {
    *excess -= *of_atomics;
  }
  if (!wavefronts || !excess) return std::nullopt;
  const double needed = 1 - ratio(*excess, *wavefronts);
  if (needed >= kNegligibleShare || needed <= 0) return std::nullopt;

  const Instruction* worst = worst_instruction(counters, conflicts_at);
  const Unbanking remedy = unbanking(counters, model.work(), worst);
  const double removed = (1 - needed) * (1 - remedy.conflicts_left);
  const double waiting = counters.stall_share({"short_scoreboard", "mio_throttle"});
  FixEffect effect;
  effect.keep(Unit::kL1, 1 - Traffic(counters).shared_part_of_l1.value_or(0) * removed)
      .keep_latency(1 - waiting * removed);
  // Warps lose no more than their waits for shared memory, and their part in the waits for each other.
  if (!counters.stalls().empty())
    effect.keep_at_least(1 - removed * counters.own_stall_share({"short_scoreboard", "mio_throttle"}));
  return Proposal{
      {.fix = remedy.fix,
       .basis = is_exact ? Basis::kPredicted : Basis::kHypothesis,
       .title = "has shared-memory bank conflicts",
       .summary = strf("{}shared memory takes {} times the wavefronts that it needs; {}", in_array_at(counters, worst),
                       format_number(1 / needed), busiest_units(model)),
       .evidence = counters.cite({metric::kWavefronts, metric::kIdealWavefronts, metric::kLoadConflicts,
                                  metric::kStoreConflicts, metric::kL1}),
       .action = remedy.action,
       .why = "Threads of a warp that hit different words of one of the 32 banks are served one after another.",
       .risks = "Padding takes more shared memory, which can lower occupancy or misalign vector loads; results do not "
                "change.",
       .expect = "Shared-memory wavefronts fall to the ideal count.",
       .source = line_of(counters, worst)},
      effect};
}

const Listed<KernelRule> kBankConflictsRule(
    {.cause = Cause("bank_conflicts"),
     .precedence = 60,
     .check = check_bank_conflicts,
     .needs = {{metric::kWavefronts, metric::kSharedWavefronts},
               {metric::kIdealWavefronts, metric::kExcessWavefronts, metric::kLoadConflicts}},
     .reads = {metric::kAtomicConflicts, metric::kStoreConflicts, metric::kStalls}});

}  // namespace
}  // namespace hotwarp::diagnose
