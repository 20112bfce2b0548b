#include "model/kernels/dataflow.hpp"

#include <gtest/gtest.h>

namespace hotwarp {
namespace {

using Register = std::uint64_t;
constexpr Register kIn = 2, kOut = 4, kValue = 6, kSum = 7, kLast = 8;

Sass encoded(std::uint64_t opcode, Register result, Register a, Register b) {
  constexpr std::uint64_t kAlways = 7U << 12U;
  return {opcode | kAlways | result << 16U | a << 24U | b << 32U, Sass::kZero};
}
Instruction load(Register result, Register address) {
  return {.sass = encoded(0x981, result, address, 0),
          .memory = {Space::kGlobal, true, false, 4},
          .executed = 1,
          .sectors = 4};
}
Instruction store(Register address, Register value) {
  return {.sass = encoded(0x986, 0, address, value), .memory = {Space::kGlobal, false, true, 4}};
}
Instruction add(Register result, Register a, Register b) { return {encoded(0x221, result, a, b)}; }
Instruction copy(Register result, Register value) { return {encoded(0x202, result, 0, value)}; }
Instruction advance(Register address) { return {encoded(0x810, address, address, 4)}; }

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
