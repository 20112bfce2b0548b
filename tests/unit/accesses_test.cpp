#include "model/kernels/accesses.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <numeric>

#include "diagnose/kernel/shared_layout.hpp"

namespace hotwarp {
namespace {

WarpRequest strided(std::int64_t start, std::int64_t stride) {
  WarpRequest request;
  for (int lane = 0; lane < kWarpLanes; ++lane) request.addresses[lane] = start + lane * stride;
  return request;
}

TEST(WarpRequest, ConflictsAsOftenAsItsStrideDividesTheBanks) {
  for (std::int64_t words = 1; words <= 130; ++words) {
    const WarpRequest request = strided(256, 4 * words);
    EXPECT_EQ(request.wavefronts(4), std::gcd(words, 32));
    EXPECT_EQ(request.ideal_wavefronts(4), 1);
    EXPECT_EQ(request.lane_stride(), 4 * words);
  }
  EXPECT_EQ(strided(0, 0).wavefronts(4), 1);
  EXPECT_EQ(strided(0, 16).wavefronts(16), 4);
}

TEST(WarpRequest, NeverCostsLessThanItsIdealWhereverItStarts) {
  EXPECT_TRUE(rc::check([] {
    const int bytes = *rc::gen::element(1, 2, 4, 8, 16);
    const std::int64_t shift = kCacheLineBytes * *rc::gen::inRange<std::int64_t>(0, 1000);
    WarpRequest request, shifted;
    for (int lane = 0; lane < kWarpLanes; ++lane) {
      if (lane > 0 && *rc::gen::inRange(0, 4) == 0) continue;
      request.addresses[lane] = bytes * *rc::gen::inRange<std::int64_t>(0, 4096);
      shifted.addresses[lane] = *request.addresses[lane] + shift;
    }
    RC_ASSERT(request.wavefronts(bytes) >= request.ideal_wavefronts(bytes));
    RC_ASSERT(request.distinct(kSectorBytes) >= request.ideal_sectors(bytes));
    RC_ASSERT(request.wavefronts(bytes) == shifted.wavefronts(bytes));
    RC_ASSERT(request.distinct(kSectorBytes) == shifted.distinct(kSectorBytes));
  }));
}

TEST(SharedLayout, PadsAColumnWalkUntilNoConflictIsLeft) {
  for (const std::int64_t row_words : {16, 32, 48, 64, 96, 256}) {
    const AccessedLaunch launch{
        .sites = {{.memory = {Space::kShared, true, false, 4}, .requests = 1, .samples = {strided(0, 4 * row_words)}}}};
    const diagnose::SharedLayout layout = diagnose::best_shared_layout(launch, launch.sites.front());
    EXPECT_EQ(layout.row, 4 * row_words);
    EXPECT_EQ(strided(0, layout.row + layout.padding).wavefronts(4), 1);
  }
}

TEST(AccessedLaunch, KeepsItsOrderOnlyWhereOneWritesWhatTheOtherTouches) {
  const auto touching = [](std::int64_t first, std::int64_t end, bool writes) {
    const auto bytes = static_cast<double>(end - first);
    return AccessedLaunch{.arrays = {{0, 4096, writes ? 0 : bytes, writes ? bytes : 0, bytes, first, end}}};
  };
  EXPECT_FALSE(touching(0, 64, false).conflicts_with(touching(0, 64, false)));
  EXPECT_FALSE(touching(0, 64, true).conflicts_with(touching(64, 128, true)));
  EXPECT_TRUE(touching(0, 64, false).conflicts_with(touching(32, 128, true)));
  EXPECT_EQ(touching(0, 64, true).bytes_fed_to(touching(32, 128, false)), 32);
}

}  // namespace
}  // namespace hotwarp
