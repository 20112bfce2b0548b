// Shown by more sectors than the bytes need, beyond misalignment. The addresses tell a thread for each row, a
// transpose, structs, short runs and a gather apart. The fix removes the excess from L1, and from L2 and DRAM as far as
// it reaches them.
#include "diagnose/kernel/rules.hpp"
#include "diagnose/kernel/scatter.hpp"
#include "diagnose/kernel/traffic.hpp"

namespace hotwarp::diagnose {
namespace {

// L1 looks up one cache line in a cycle, so lanes that are far apart cost it more than their sectors show.
double share_of_l1_needed(const Counters& counters, double share_of_sectors) {
  double cycles = 0, needed = 0;
  for (const Instruction& one : counters.code().instructions) {
    const double now = std::max(one.cache_lines, one.sectors / 4);
    cycles += now;
    needed += std::min<double>(now, std::max(one.executed, one.ideal_sectors / 4));
  }
  return cycles > 0 ? needed / cycles : share_of_sectors;
}

// A warp waits for each request, however few sectors it has.
double share_of_requests_scattered(const Counters& counters) {
  double all = 0, scattered = 0;
  for (const Instruction& one : counters.code().instructions) {
    all += one.memory.space == Space::kGlobal ? one.executed : 0;
    scattered += one.sectors > one.ideal_sectors + one.executed ? one.executed : 0;
  }
  return all > 0 ? scattered / all : 1;
}

std::optional<Proposal> check_coalescing(const Counters& counters, const KernelModel& model) {
  // A request that is merely misaligned touches five sectors for four, and its neighbour uses the fifth.
  constexpr double kMisalignedShare = 0.79;
  const Traffic traffic(counters);
  const double needed = share_needed(traffic.ideal_global, traffic.global);
  if (needed >= kMisalignedShare || needed == 0) return std::nullopt;
  // A tensor core's fragment has half-used sectors by its shape. What it lacks is a tile.
  if (model.work().matrix_multiplies > 0 && needed > 0.45) return std::nullopt;
  const Instruction* worst = worst_instruction(counters, [](auto& one) { return one.sectors - one.ideal_sectors; });
  // So do the two half rows of a block that is 16 wide: six for four. A stride takes twice at least.
  if (worst != nullptr && worst->sectors < 1.75 * worst->ideal_sectors) return std::nullopt;
  const Scatter scatter = explain_scatter(counters, model.work(), worst);
  if (scatter.kind == Scatter::Kind::kSortedGather) return std::nullopt;

  const double global = *traffic.global, ideal = *traffic.ideal_global, local = traffic.local.value_or(0);
  const double l1_waste = (1 - traffic.shared_part_of_l1.value_or(0)) * ratio(global, global + local) *
                          (1 - share_of_l1_needed(counters, needed));
  const double still_moved = ideal + local;
  // In a GPU that is short of warps, they wait as long for a coalesced request, unless a queue has built up.
  const double crowding = std::min(1.0, std::max({model.load(Unit::kL1), model.load(Unit::kL2), model.load(Unit::kDram),
                                                  counters.get(metric::kWaves).value_or(0) / 2}));
  constexpr double kSlowerRequest = 4;  // A scattered request is waited for a few times as long as a coalesced one.
  const double waiting = counters.own_stall_share({"long_scoreboard", "lg_throttle", "drain"}) *
                         std::min(1.0, kSlowerRequest * share_of_requests_scattered(counters));
  // L2 works per request, and a coalesced one carries four sectors where a scattered one carries one.
  const double l2_fill =
      std::clamp(traffic.l2 && traffic.l2_requests > 0 ? *traffic.l2 / *traffic.l2_requests / 4 : 1, needed, 1.0);
  FixEffect effect;
  effect.keep(Unit::kL1, 1 - l1_waste)
      .keep(Unit::kL2,
            std::max(needed, l2_fill * share_needed(still_moved, traffic.l2 > 0 ? traffic.l2 : traffic.global)))
      .keep(Unit::kDram, share_needed(still_moved, traffic.dram))
      .keep_latency(1 - waiting * (1 - needed) * crowding);
  // A warp for each row also fills a GPU that a thread for each left short of warps.
  if (const double waves = counters.get(metric::kWaves).value_or(1); scatter.fix.name == "warp_per_row" && waves < 1)
    effect.spread_evenly().keep_latency(std::max(waves, 1.0 / kWarpLanes));

  const auto wasted = [&](std::string_view sectors, std::string_view bytes_used) {
    const Amount count = counters.get(sectors), used = counters.get(bytes_used);
    return count && used ? Amount(*count * (32 - *used)) : std::nullopt;
  };
  const Amount on_loads = wasted(metric::kLoadSectors, metric::kLoadBytesUsed),
               on_stores = wasted(metric::kStoreSectors, metric::kStoreBytesUsed);
  const char* verb = on_stores && on_loads > 3 * *on_stores  ? "reads"
                     : on_loads && on_stores > 3 * *on_loads ? "writes"
                                                             : "accesses";
  const std::string waste =
      traffic.global_requests > 0
          ? strf("{} sectors per request where {} would do", format_number(global / *traffic.global_requests),
                 format_number(ideal / *traffic.global_requests))
          : strf("{} times the sectors that its bytes need", format_number(1 / needed));
  const bool is_irregular = scatter.kind == Scatter::Kind::kGather || scatter.kind == Scatter::Kind::kScan;
  return Proposal{
      {.fix = scatter.fix,
       .basis = is_irregular ? Basis::kHypothesis : Basis::kPredicted,  // The data may have no better order.
       .title = strf("{} global memory uncoalesced", verb),
       .summary = strf("{}{}{}; {}", in_array_at(counters, worst), scatter.seen.empty() ? "" : scatter.seen + ": ",
                       waste, busiest_units(model)),
       .evidence = counters.cite({metric::kSectors, metric::kIdealSectors, metric::kLoadSectors, metric::kLoadRequests,
                                  metric::kL1, metric::kDram}),
       .action = scatter.action,
       .why = "Memory moves in 32-byte sectors, so a warp whose addresses are scattered pays for bytes it never uses.",
       .risks = "If you change the layout, all code that uses the data must follow. Results stay bit-identical unless "
                "a sum's order changes.",
       .expect = "Sectors fall to the ideal count.",
       .source = line_of(counters, worst)},
      effect,
      is_irregular,
      scatter.kind == Scatter::Kind::kThreadPerRow ? Effort::kLaunch
      : is_irregular                               ? Effort::kRewrite
                                                   : Effort::kEdit};
}

const Listed<KernelRule> kCoalescingRule({.cause = Cause("uncoalesced"),
                                          .precedence = 50,
                                          .check = check_coalescing,
                                          .needs = {{metric::kSectors, metric::kLoadSectors},
                                                    {metric::kIdealSectors, metric::kExcessSectors}},
                                          .reads = {metric::kLoadBytesUsed, metric::kStoreBytesUsed, metric::kStalls}});

}  // namespace
}  // namespace hotwarp::diagnose
