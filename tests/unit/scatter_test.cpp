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
Scatter scatter_of(const std::vector<WarpRequest>& samples, const char* arithmetic = "FADD") {
  using namespace instructions;
  Instruction worst = load(kSum, kValue);
  worst.offset = 16, worst.threads = 32, worst.sectors = 16, worst.cache_lines = 4, worst.ideal_sectors = 4;
  ProfiledLaunch launch{.opcodes = {{arithmetic, 1}}};
  launch.code = {.architecture = 90, .instructions = {load(kValue, kIn), worst}};
  const AccessedLaunch accesses{.sites = {{.offset = 16, .memory = worst.memory, .requests = 1, .samples = samples}}};
  const Device device;
  const Counters counters(launch, device, &accesses);
  return explain_scatter(counters, Work(counters), &counters.code().instructions.back());
}

TEST(Scatter, SeesAStructOnlyInAStrideThatMostRequestsKeep) {
  EXPECT_EQ(scatter_of({strided(24), strided(40), strided(40)}).seen, "each thread takes 4 bytes of a struct of 40");
  EXPECT_EQ(scatter_of({strided(24), strided(32), strided(40)}).fix.name, "sort_indices");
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
