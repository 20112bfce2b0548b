#include "diagnose/kernel/scatter.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/format.hpp"
#include "base/statistics.hpp"

namespace hotwarp::diagnose {
namespace {

using enum Scatter::Kind;

constexpr int kWidestAccess = 16;
constexpr double kLongRow = 16;  // Accesses for each thread. A struct or a tile of a transpose has fewer.

// How many places the watched warp's first lane touches that are nearer to this one than its neighbour's is.
double places_in_row(const AccessedLaunch& launch, const AccessSite& site) {
  if (site.first.empty()) return 0;
  const std::int64_t start = site.first.front().lowest(),
                     row = std::abs(site.samples.front().lane_stride().value_or(0));
  std::set<std::int64_t> places;
  for (const AccessSite& other : launch.sites) {
    for (const WarpRequest& request : other.first) {
      if (other.memory.space == Space::kGlobal && std::abs(request.lowest() - start) < row)
        places.insert(request.lowest());
    }
  }
  return static_cast<double>(places.size());
}

// Whether the watched warp comes back to the cache line of this access, at a later iteration or from a later
// instruction. Outside a loop, a few neighbours are a stencil's, and only many are a row that was unrolled.
bool walks_on(const AccessedLaunch& launch, const AccessSite& site, double warps) {
  if (site.first.size() < 2 && site.requests <= warps) return places_in_row(launch, site) >= kLongRow;
  if (site.first.empty()) return true;
  const std::int64_t start = site.first.front().lowest();
  return std::ranges::any_of(launch.sites, [&](const AccessSite& other) {
    return other.memory.space == Space::kGlobal && std::ranges::any_of(other.first, [&](const WarpRequest& request) {
             return request.lowest() != start && std::abs(request.lowest() - start) <= kSectorBytes;
           });
  });
}

// Whether the lanes point at neighbours, and no two that are next to each other take part.
bool skips_lanes(const WarpRequest& request, int bytes) {
  const auto fits = [&](std::int64_t element_bytes) {
    std::set<std::int64_t> starts;
    for (std::size_t lane = 0; lane < kWarpLanes; ++lane) {
      if (const auto& address = request.addresses[lane])
        starts.insert(*address - static_cast<std::int64_t>(lane) * element_bytes);
    }
    return starts.size() == 1;
  };
  return (fits(bytes) || fits(kWidestAccess)) && request.lanes() > 1 && !request.lane_stride();
}

// Whether each lane of the watched warp moves on by one element, as a cursor in a list does.
bool scans(const AccessSite& site) {
  int near = 0, far = 0;
  for (std::size_t turn = 1; turn < site.first.size(); ++turn) {
    for (std::size_t lane = 0; lane < kWarpLanes; ++lane) {
      const auto &before = site.first[turn - 1].addresses[lane], &after = site.first[turn].addresses[lane];
      if (before && after) ++(*after - *before == site.memory.bytes ? near : far);
    }
  }
  return near > 4 * far;
}

// The one that most of its requests have, or 0.
std::int64_t usual_stride(const AccessSite& site) {
  std::map<std::int64_t, std::size_t> counts;
  for (const WarpRequest& request : site.samples) {
    const std::int64_t stride = std::abs(request.lane_stride().value_or(0));
    if (2 * ++counts[stride] > site.samples.size()) return stride;
  }
  return 0;
}

Scatter::Kind kind_of_scatter(const Counters& counters, const Work& work, const Instruction& worst) {
  constexpr double kLongElement = 100;
  constexpr double kManyUses = 8;  // Of each value, beyond which it is an operand and not a row.
  const AccessSite* site = counters.site_of(worst);
  // Counters cannot tell lanes that share a value from lanes that take neighbours, but an operand is mostly shared.
  const double values_per_line =
      site != nullptr ? site->mean([](auto& one) { return ratio(one.distinct(1), one.distinct(kCacheLineBytes)); })
      : worst.memory.reads && work.reuse() >= kManyUses ? 1
                                                        : ratio(worst.threads, worst.cache_lines);
  const bool has_stride = site == nullptr || site->mean([](auto& one) { return one.lane_stride().has_value(); }) > 0.5;
  const bool is_long = work.per_warp(work.loads.requests + work.stores.requests) >= kLongRow;
  const bool walks =
      site != nullptr ? walks_on(*counters.accesses(), *site, work.warps) : work.barriers + work.shuffles == 0;
  const bool has_rows = work.reuse() < kManyUses || counters.get(metric::kWaves) < 1;
  const bool is_dense = worst.sectors >= 1.9 * worst.cache_lines;
  const int depth = work.depths[&worst - counters.code().instructions.data()];
  if (site != nullptr && site->mean([&](auto& one) { return skips_lanes(one, worst.memory.bytes); }) > 0.5)
    return kIdleLanes;
  if (work.is_walk() && site != nullptr && scans(*site)) return kScan;
  if ((!has_stride && worst.memory.reads && worst.memory.writes) || depth > 1 || work.is_walk()) return kGather;
  // Lanes can share a sum or a map, which take a few dozen instructions for an element. More is an algorithm with
  // state.
  const bool is_serial =
      work.has_recurrence || work.instructions > kLongElement * (work.loads.requests + work.stores.requests);
  if (is_long && walks && has_rows && values_per_line < 2) return is_serial ? kSweep : kThreadPerRow;
  if (!has_stride || (depth > 0 && (site == nullptr || usual_stride(*site) == 0))) return kGather;
  if (is_dense && (site == nullptr || site->samples.front().lane_stride() != worst.memory.bytes)) return kStructs;
  if (values_per_line >= 2) return kShortRuns;
  const Flow &own = worst.memory.writes ? work.stores : work.loads,
             &other = worst.memory.writes ? work.loads : work.stores;
  const bool is_other_side_fine = other.sectors < 1.5 * other.ideal_sectors && other.bytes > own.bytes / 2;
  const bool has_tile = work.shared_stores.requests > 0;
  if (is_other_side_fine && !has_tile && work.reuse() < 2 &&
      counters.launch().kernel.shape.value_or(LaunchShape()).grid.volume() > 1)
    return kTranspose;
  return is_long || site != nullptr || counters.launch().kernel.shape.value_or(LaunchShape()).block.y > 1 ? kIndexOrder
                                                                                                          : kUnknown;
}

// `stride` is 0 where only the counters show it.
Scatter about_structs(const Counters& counters, const Instruction& worst, std::int64_t stride) {
  if (stride == sizeof(double) && worst.memory.bytes == sizeof(float) &&
      counters.executed({"DFMA", "DADD", "DMUL", "DSETP"}) > 0) {
    return {kStructs,
            {"narrow_array"},
            "each thread takes 4 bytes of every 8, as when only the sign of a double is used",
            "Keep the part that it uses in a narrow array of its own, and write that wherever the values are written."};
  }
  return {
      kStructs,
      {"struct_of_arrays"},
      strf("each thread takes {} bytes of a struct of {}{}", worst.memory.bytes, stride > 0 ? "" : "about ",
           stride > 0 ? static_cast<double>(stride) : std::round(kCacheLineBytes * worst.cache_lines / worst.threads)),
      stride % kWidestAccess != 0
          ? "Keep each field in an array of its own."
          : "Keep each field in an array of its own. Or, if every field is used, load the whole struct in 16-byte "
            "pieces."};
}

}  // namespace

Scatter explain_scatter(const Counters& counters, const Work& work, const Instruction* worst) {
  const Scatter::Kind kind =
      worst == nullptr || worst->cache_lines == 0 ? kUnknown : kind_of_scatter(counters, work, *worst);
  const AccessSite* site = worst == nullptr ? nullptr : counters.site_of(*worst);
  const std::int64_t stride = site == nullptr ? 0 : usual_stride(*site);
  const std::string apart = stride > 0 ? strf(", {} from its neighbour's", format_plural(stride, "byte")) : "";
  switch (kind) {
    case kThreadPerRow:
      if (work.barriers + work.shuffles > 0) {
        return {kind,
                {"stride_by_block"},
                "each thread walks a stretch of its own" + apart,
                "Interleave the threads: let thread `t` take elements `t`, `t + blockDim.x` and so on."};
      }
      return {kind,
              {"warp_per_row"},
              "each thread walks a row of its own" + apart,
              "Give each row a warp: its lanes take every 32nd element, and combine any sum with shuffles. Launch 32 "
              "times the threads."};
    case kSweep:
      return {kind,
              {"interleave_rows"},
              strf("each thread sweeps a row of its own{}, and each step needs the last", apart),
              "Keep a thread for each row, and make the rows neighbours: store that array transposed, or pass a warp's "
              "32 rows through a tile in shared memory."};
    case kTranspose:
      return {kind,
              {"transpose_by_tile"},
              strf("it {} along rows and {} down columns, as a transpose does",
                   worst->memory.writes ? "reads" : "writes", worst->memory.writes ? "writes" : "reads"),
              "Pass each 32 by 32 tile through shared memory, with rows of 33, so that both sides go along rows."};
    case kStructs:
      return about_structs(counters, *worst, stride);
    case kShortRuns:
      return {kind,
              {"widen_tile"},
              strf("a warp takes runs of only {} bytes",
                   format_number(std::round(kSectorBytes * worst->ideal_sectors / worst->cache_lines))),
              strf("Widen the block or its tile along the contiguous index, to {} elements.",
                   std::min(32, kCacheLineBytes / std::max<int>(worst->memory.bytes, 1)))};
    case kIdleLanes:
      return {kind,
              {"pack_elements"},
              "lanes in between are idle and their elements are skipped, as in a red-black sweep",
              "Keep the elements that one launch works on next to each other, such as each colour in an array of its "
              "own, and launch threads only for those."};
    case kScan:
      return {kind,
              {"warp_per_list"},
              "each thread scans a list of its own, as far as its values say",
              "Give each list to a warp, whose lanes take neighbouring items. In place of a merge of two lists, each "
              "lane then looks for its item by a binary search."};
    case kGather:
    case kSortedGather:
      // Sorting brings threads with one index together. Where most lanes share theirs, as rays do, that is done.
      if (site != nullptr && site->mean([](auto& one) { return ratio(one.distinct(1), one.lanes()); }) < 0.5)
        return {.kind = kSortedGather};
      return {kind,
              {"sort_indices"},
              "its addresses follow no stride, as when they come from an index",
              "Sort or renumber the data, so that neighbouring threads get neighbouring indices."};
    case kIndexOrder:
      return {kind,
              {"swap_indices"},
              "each thread is in another row" + apart,
              "Let `threadIdx.x` run along the contiguous index: swap the roles of the indices, or store that array "
              "transposed."};
    case kUnknown:
      break;
  }
  return {
      .fix = {"coalesce"},
      .action = "Make neighbouring threads touch neighbouring addresses, by another index order or another layout."};
}

}  // namespace hotwarp::diagnose
