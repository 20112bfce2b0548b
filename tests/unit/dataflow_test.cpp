#include "model/kernels/dataflow.hpp"

#include <gtest/gtest.h>

#include "instructions.hpp"

namespace hotwarp {
namespace {

using namespace instructions;

bool recurs(const std::vector<Instruction>& body) {
  return is_recurrence({.architecture = 90, .instructions = body}, {0, body.size() - 1});
}

TEST(Dataflow, AScanIsARecurrence) {
  EXPECT_TRUE(recurs({load(kValue, kIn), add(kSum, kSum, kValue), store(kOut, kSum), advance(kIn), advance(kOut)}));
}

TEST(Dataflow, ASumIsNoneEvenIfEachIterationStoresIt) {
  EXPECT_FALSE(recurs({load(kValue, kIn), add(kSum, kSum, kValue), store(kOut, kSum), advance(kIn)}));
}

TEST(Dataflow, NorIsAWindowThatSlides) {
  EXPECT_FALSE(recurs({load(kValue, kIn), add(kSum, kLast, kValue), store(kOut, kSum), copy(kLast, kValue),
                       advance(kIn), advance(kOut)}));
}

TEST(Dataflow, EachLoadThatAnAddressNeedsAddsToItsDepth) {
  const KernelCode code{.architecture = 90,
                        .instructions = {load(kValue, kIn), load(kSum, kValue), load(kLast, kSum), load(kSum, kOut)}};
  EXPECT_EQ(load_depths(code), (std::vector{0, 1, 2, 0}));
}

}  // namespace
}  // namespace hotwarp
