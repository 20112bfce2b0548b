// What one launch touched, as the access pass saw it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/basics.hpp"
#include "model/kernels/kernel_code.hpp"

namespace hotwarp::inline model {

constexpr int kWarpLanes = 32, kSectorBytes = 32, kCacheLineBytes = 128;

// The addresses of one warp's lanes at one instruction.
struct WarpRequest {
  std::array<std::optional<std::int64_t>, kWarpLanes> addresses = {};
  std::uint32_t count = 1;  // How many of the sampled requests were like it, but for where they start.

  std::int64_t lowest() const;
  int lanes() const;
  int distinct(int unit_bytes) const;  // Sectors or cache lines.
  int ideal_sectors(int bytes) const;
  // The passes that shared memory takes, and the fewest that any addresses would.
  int wavefronts(int bytes) const;
  int ideal_wavefronts(int bytes) const;
  // The commonest distance from one lane's address to the next lane's, if at least half the lanes keep it.
  std::optional<std::int64_t> lane_stride() const;
};

struct AccessSite {
  std::uint32_t offset = 0;               // Of its instruction.
  MemoryAccess memory = {};               // None for a barrier or a shuffle.
  double requests = 0;                    // In the whole grid, going by the blocks that were counted.
  std::vector<WarpRequest> samples = {};  // Commonest first.
  std::vector<WarpRequest> first = {};    // The first few of one warp in the middle of the grid, in order.

  // The mean of a figure over the sampled requests.
  template <class Measure>
  double mean(Measure measure) const {
    double sum = 0, count = 0;
    for (const WarpRequest& sample : samples) {
      sum += sample.count * static_cast<double>(measure(sample));
      count += sample.count;
    }
    return count > 0 ? sum / count : 0;
  }
};

// One allocation. What was touched is counted in whole sectors.
struct ArrayUse {
  std::int64_t address = 0, bytes = 0;
  double read_bytes = 0, written_bytes = 0, touched_bytes = 0;
  std::int64_t first = 0, end = 0;  // The addresses between which it was touched.

  bool overlaps(const ArrayUse& other) const { return first < other.end && other.first < end; }
};

struct AccessedLaunch {
  KernelLaunch kernel = {};
  Nanos duration_ns = 0;     // As traced.
  std::int64_t process = 0;  // Addresses compare only within one. Launches are kept in the order that they ran in.
  KernelCode code = {};      // Without counts.
  std::vector<AccessSite> sites = {};  // By offset.
  std::vector<ArrayUse> arrays = {};
  bool has_all_sectors = true;   // Otherwise the arrays' bytes are only a part.
  bool has_all_requests = true;  // Otherwise it was ended early, and only the sites' patterns hold.

  const ArrayUse* array_of(const WarpRequest& request) const;
  double loaded_bytes(const ArrayUse& array) const;  // Over all requests; what lanes share counts once.
  // Whether one writes what the other touches, so that they must run in order.
  bool conflicts_with(const AccessedLaunch& other) const;
  double bytes_fed_to(const AccessedLaunch& later) const;
};

}  // namespace hotwarp::inline model
