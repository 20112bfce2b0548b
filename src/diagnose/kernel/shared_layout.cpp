#include "diagnose/kernel/shared_layout.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>

#include "base/statistics.hpp"

namespace hotwarp::diagnose {
namespace {

// Where an array starts is not known, so rows count from a request's lowest address.
WarpRequest moved(WarpRequest request, const SharedLayout& layout) {
  const std::int64_t lowest = request.lowest(), span = std::max<std::int64_t>(layout.row, kCacheLineBytes);
  for (auto& address : request.addresses) {
    if (!address || layout.row == 0) continue;
    *address = layout.padding > 0
                   ? *address + (*address - lowest) / layout.row * layout.padding
                   : *address ^ (*address / span * layout.unit % std::min<std::int64_t>(layout.row, kCacheLineBytes));
  }
  return request;
}

// Unrolled code repeats a few patterns many times.
class SharedRequests {
 public:
  explicit SharedRequests(const AccessedLaunch& launch) {
    for (const AccessSite& site : launch.sites) {
      if (site.memory.space != Space::kShared || (site.memory.reads && site.memory.writes)) continue;
      double samples = 0;
      for (const WarpRequest& sample : site.samples) samples += sample.count;
      for (WarpRequest sample : site.samples) {
        const std::int64_t shift = sample.lowest() / kCacheLineBytes * kCacheLineBytes;
        for (auto& address : sample.addresses) address = address ? std::optional(*address - shift) : std::nullopt;
        requests_[{site.memory.bytes, sample.addresses}] += site.requests * ratio(sample.count, samples);
      }
    }
  }

  double conflicts(const SharedLayout& layout) const {
    double sum = 0;
    for (const auto& [kind, count] : requests_) {
      const WarpRequest request{kind.second};
      sum += count * (moved(request, layout).wavefronts(kind.first) - request.ideal_wavefronts(kind.first));
    }
    return sum;
  }

 private:
  std::map<std::pair<int, decltype(WarpRequest::addresses)>, double> requests_;
};

// The shortest distances at which a warp's lanes leave a run of neighbours, and the width of the banks.
std::vector<std::int64_t> possible_rows(const AccessSite& site) {
  constexpr std::size_t kMostTried = 3;
  const WarpRequest& request = site.samples.front();
  std::vector<std::int64_t> rows;
  for (std::size_t distance = 1; distance < kWarpLanes && rows.size() < kMostTried; distance *= 2) {
    const auto &first = request.addresses.front(), &later = request.addresses[distance];
    const std::int64_t gap = first && later ? std::abs(*later - *first) : 0;
    if (gap >= kSectorBytes && gap > static_cast<std::int64_t>(distance) * site.memory.bytes) rows.push_back(gap);
  }
  rows.push_back(kCacheLineBytes);
  return rows;
}

}  // namespace

SharedLayout best_shared_layout(const AccessedLaunch& launch, const AccessSite& worst) {
  // A later candidate is harder to write or takes more memory, so it has to be clearly better.
  constexpr double kClearlyBetter = 0.15;
  const SharedRequests requests(launch);
  const double now = requests.conflicts({});
  std::int64_t unit = 4;
  for (const AccessSite& site : launch.sites) {
    if (site.memory.space == Space::kShared) unit = std::max<std::int64_t>(unit, site.memory.bytes);
  }
  SharedLayout best;
  const auto consider = [&](SharedLayout layout) {
    layout.conflicts_left = ratio(std::max(requests.conflicts(layout), 0.0), now);
    if (now > 0 && layout.conflicts_left < best.conflicts_left - kClearlyBetter) best = layout;
  };
  const std::vector<std::int64_t> rows = possible_rows(worst);
  for (const std::int64_t row : rows) {
    for (std::int64_t padding = unit; padding < kCacheLineBytes && 2 * padding <= row; padding += unit)
      consider({row, padding, unit});
  }
  for (const std::int64_t row : rows) {
    if (std::has_single_bit(static_cast<std::uint64_t>(row))) consider({row, 0, unit});
  }
  return best;
}

}  // namespace hotwarp::diagnose
