#include "diagnose/kernel/traffic.hpp"

#include <algorithm>

#include "base/statistics.hpp"

namespace hotwarp::diagnose {

std::vector<Counter> Traffic::counters() {
  using namespace metric;
  return {kSectors,          kIdealSectors,        kExcessSectors,  kLoadSectors,
          kStoreSectors,     kLoadRequests,        kStoreRequests,  kLocalSectors,
          kLocalLoadSectors, kLocalStoreSectors,   kL2Reads,        kL2Writes,
          kL2Requests,       kDramReadBytes,       kDramWriteBytes, kDramBytesPerSecond,
          kL1WavefrontsPct,  kSharedWavefrontsPct, kWavefronts};
}

Traffic::Traffic(const Counters& counters)
    : global(counters.get(metric::kSectors)),
      ideal_global(counters.get(metric::kIdealSectors)),
      local(std::max(counters.sum(metric::kLocalLoadSectors, metric::kLocalStoreSectors),
                     counters.get(metric::kLocalSectors))),
      l2_reads(counters.get(metric::kL2Reads)),
      l2(counters.sum(metric::kL2Reads, metric::kL2Writes)),
      global_requests(counters.sum(metric::kLoadRequests, metric::kStoreRequests)),
      l2_requests(counters.get(metric::kL2Requests)) {
  if (!global) global = counters.sum(metric::kLoadSectors, metric::kStoreSectors);
  if (const Amount excess = counters.get(metric::kExcessSectors); global && excess && !ideal_global)
    ideal_global = *global - *excess;
  if (global && ideal_global) ideal_global = std::clamp(*ideal_global, 0.0, std::max(*global, 0.0));

  if (const Amount bytes = counters.get(metric::kDramReadBytes)) dram_reads = *bytes / kSectorBytes;
  if (const Amount bytes = counters.sum(metric::kDramReadBytes, metric::kDramWriteBytes)) dram = *bytes / kSectorBytes;
  const Amount rate = counters.get(metric::kDramBytesPerSecond), duration_ns = counters.get(metric::kDuration);
  if (!dram && rate && duration_ns) dram = *rate * *duration_ns / 1e9 / kSectorBytes;

  if (!dram_reads) dram_reads = counters.get(metric::kL2ReadMisses);
  if (const Amount pct = counters.dram_pct(); !dram && pct && duration_ns && counters.gpu().dram_bytes_per_s)
    dram = *pct / 100 * *counters.gpu().dram_bytes_per_s * *duration_ns / 1e9 / kSectorBytes;

  const Amount all_pct = counters.get(metric::kL1WavefrontsPct),
               shared_pct = counters.get(metric::kSharedWavefrontsPct);
  if (all_pct && shared_pct) {
    shared_part_of_l1 = std::min(1.0, ratio(*shared_pct, *all_pct));
  } else if (const Amount wavefronts = counters.get(metric::kWavefronts); wavefronts && global) {
    // A wavefront moves as much as four sectors.
    shared_part_of_l1 = std::min(1.0, ratio(*wavefronts, *wavefronts + (*global + local.value_or(0)) / 4));
  }
}

}  // namespace hotwarp::diagnose
