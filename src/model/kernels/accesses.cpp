#include "model/kernels/accesses.hpp"

#include <algorithm>
#include <map>
#include <span>

namespace hotwarp::inline model {
namespace {

using Lanes = std::span<const std::optional<std::int64_t>>;

std::vector<std::int64_t> units_touched(Lanes lanes, int unit_bytes) {
  std::vector<std::int64_t> units;
  for (const auto& address : lanes) {
    if (address) units.push_back(*address / unit_bytes);
  }
  std::ranges::sort(units);
  units.erase(std::unique(units.begin(), units.end()), units.end());
  return units;
}

// A pass serves 128 bytes, so wide accesses go by halves or quarters of the warp. Two of those share a pass if each
// lane asks for the same as its neighbour, or as the lane two away.
template <class Passes>
int sum_over_phases(const WarpRequest& request, int bytes, Passes passes) {
  const auto pairs_up = [&](std::size_t distance) {
    for (std::size_t lane = 0; lane < kWarpLanes; ++lane) {
      const auto &one = request.addresses[lane], &other = request.addresses[lane ^ distance];
      if (one && other && one != other) return false;
    }
    return true;
  };
  const int unit = std::max(bytes, 4);
  const std::size_t lanes = std::min(kWarpLanes, kCacheLineBytes / unit * (pairs_up(1) || pairs_up(2) ? 2 : 1));
  int sum = 0;
  for (std::size_t first = 0; first < kWarpLanes; first += lanes)
    sum += passes(units_touched(Lanes(request.addresses).subspan(first, lanes), unit), kCacheLineBytes / unit);
  return sum;
}

}  // namespace

std::int64_t WarpRequest::lowest() const {
  const std::vector<std::int64_t> all = units_touched(addresses, 1);
  return all.empty() ? 0 : all.front();
}

int WarpRequest::lanes() const {
  return static_cast<int>(std::ranges::count_if(addresses, [](const auto& one) { return one.has_value(); }));
}

int WarpRequest::distinct(int unit_bytes) const {
  return static_cast<int>(units_touched(addresses, unit_bytes).size());
}

int WarpRequest::ideal_sectors(int bytes) const {
  return std::min(distinct(kSectorBytes), (lanes() * bytes + kSectorBytes - 1) / kSectorBytes);
}

int WarpRequest::wavefronts(int bytes) const {
  return sum_over_phases(*this, bytes, [](const std::vector<std::int64_t>& units, int banks) {
    std::array<int, kWarpLanes> in_bank{};
    for (const std::int64_t unit : units) ++in_bank.at(static_cast<std::size_t>(unit % banks));
    return std::ranges::max(in_bank);
  });
}

int WarpRequest::ideal_wavefronts(int bytes) const {
  return sum_over_phases(*this, bytes, [](const std::vector<std::int64_t>& units, int banks) {
    return (static_cast<int>(units.size()) + banks - 1) / banks;
  });
}

std::optional<std::int64_t> WarpRequest::lane_stride() const {
  std::map<std::int64_t, int> counts;
  int pairs = 0;
  for (std::size_t lane = 1; lane < kWarpLanes; ++lane) {
    if (!addresses[lane] || !addresses[lane - 1]) continue;
    ++counts[*addresses[lane] - *addresses[lane - 1]];
    ++pairs;
  }
  const auto commonest = std::ranges::max_element(counts, {}, [](const auto& one) { return one.second; });
  return pairs > 0 && 2 * commonest->second >= pairs ? std::optional(commonest->first) : std::nullopt;
}

const ArrayUse* AccessedLaunch::array_of(const WarpRequest& request) const {
  const std::int64_t address = request.lowest();
  const auto found = std::ranges::find_if(
      arrays, [&](const ArrayUse& array) { return array.address <= address && address - array.address < array.bytes; });
  return found == arrays.end() ? nullptr : &*found;
}

double AccessedLaunch::loaded_bytes(const ArrayUse& array) const {
  double bytes = 0;
  for (const AccessSite& site : sites) {
    if (site.memory.loads(Space::kGlobal) && !site.samples.empty() && array_of(site.samples.front()) == &array)
      bytes += site.requests * site.memory.bytes * site.mean([](const WarpRequest& one) { return one.distinct(1); });
  }
  return bytes;
}

bool AccessedLaunch::conflicts_with(const AccessedLaunch& other) const {
  return process == other.process && std::ranges::any_of(arrays, [&](const ArrayUse& mine) {
           return std::ranges::any_of(other.arrays, [&](const ArrayUse& theirs) {
             return mine.overlaps(theirs) && mine.written_bytes + theirs.written_bytes > 0;
           });
         });
}

double AccessedLaunch::bytes_fed_to(const AccessedLaunch& later) const {
  double bytes = 0;
  for (const ArrayUse& mine : arrays) {
    for (const ArrayUse& theirs : later.arrays) {
      if (process != later.process || !mine.overlaps(theirs)) continue;
      const auto shared = static_cast<double>(std::min(mine.end, theirs.end) - std::max(mine.first, theirs.first));
      bytes += std::min({mine.written_bytes, theirs.read_bytes, shared});
    }
  }
  return bytes;
}

}  // namespace hotwarp::inline model
