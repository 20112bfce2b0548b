// What the sampled addresses of an uncoalesced load say of its layout.
#include "diagnose/kernel/scatter.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "instructions.hpp"

namespace hotwarp::diagnose {
namespace {

WarpRequest strided(std::int64_t stride, std::size_t every = 1) {
  WarpRequest request;
  for (std::size_t lane = 0; lane < kWarpLanes; lane += every)
    request.addresses[lane] = stride * static_cast<std::int64_t>(lane);
  return request;
}

// Of a load of 4 bytes, whose address comes from another load.
Scatter scatter_of(const std::vector<WarpRequest>& samples, const char* arithmetic = "FADD", double loads = 0,
                   double instructions_for_each = 0) {
  using namespace instructions;
  Instruction worst = load(kSum, kValue);
  worst.offset = 16, worst.threads = 32, worst.sectors = 16, worst.cache_lines = 4, worst.ideal_sectors = 4;
  ProfiledLaunch launch{.opcodes = {{arithmetic, 1}}};
  launch.code = {.architecture = 90, .instructions = {load(kValue, kIn), worst}};
  const AccessedLaunch accesses{
      .sites = {{.offset = 16, .memory = worst.memory, .requests = 1 + loads, .samples = samples}}};
  const Device device;
  const Counters counters(launch, device, &accesses);
  Work work(counters);
  work.warps = 1, work.loads.requests = loads, work.instructions = loads * instructions_for_each;
  return explain_scatter(counters, work, &counters.code().instructions.back());
}

TEST(Scatter, SeesAStructOnlyInAStrideThatMostRequestsKeep) {
  EXPECT_EQ(scatter_of({strided(24), strided(40), strided(40)}).seen, "each thread takes 4 bytes of a struct of 40");
  EXPECT_EQ(scatter_of({strided(24), strided(32), strided(40)}).fix.name, "sort_indices");
}

TEST(Scatter, SortsNoGatherWhoseNeighboursShareTheirIndex) {
  for (const std::size_t alike : {1, 4}) {
    WarpRequest request;
    for (std::size_t lane = 0; lane < kWarpLanes; ++lane)
      request.addresses[lane] = 98 * (lane / alike) * (lane / alike);
    EXPECT_EQ(scatter_of({request}).fix.name, alike == 1 ? "sort_indices" : "");
  }
}

TEST(Scatter, SharesARowAmongLanesOnlyIfAnElementTakesLittleWork) {
  EXPECT_EQ(scatter_of({strided(512)}, "FADD", 128, 10).fix.name, "warp_per_row");
  EXPECT_EQ(scatter_of({strided(512)}, "FADD", 128, 600).fix.name, "interleave_rows");
}

TEST(Scatter, OffersWideLoadsOnlyOfAStructThatTheyDivide) {
  EXPECT_TRUE(contains(scatter_of({strided(32)}).action, "16-byte pieces"));
  EXPECT_FALSE(contains(scatter_of({strided(40)}).action, "16-byte pieces"));
}

TEST(Scatter, TakesHalfOfADoubleForNoStruct) {
  EXPECT_EQ(scatter_of({strided(8)}, "DADD").fix.name, "narrow_array");
  EXPECT_EQ(scatter_of({strided(8)}).fix.name, "struct_of_arrays");
}

TEST(Scatter, TellsIdleLanesFromAGather) {
  for (const int element_bytes : {4, 16}) EXPECT_EQ(scatter_of({strided(element_bytes, 3)}).fix.name, "pack_elements");
}

}  // namespace
}  // namespace hotwarp::diagnose
