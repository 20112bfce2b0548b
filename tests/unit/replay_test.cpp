#include <gtest/gtest.h>

#include <random>

#include "base/system/files.hpp"
#include "compare/results/buffers.hpp"
#include "experiment/player/arguments.hpp"

namespace hotwarp::experiment {
namespace {

using compare::Buffer;
using enum Results::Outcome;
using recording::kChunk;

template <class Number>
recording::Image image_of(const std::vector<Number>& values) {
  const TemporaryFolder folder;
  const recording::Launch launch{.regions = {{0, values.size() * sizeof(Number)}}};
  std::string bytes(reinterpret_cast<const char*>(values.data()), launch.regions[0].bytes);
  bytes.resize(launch.image_bytes());
  write_file_atomically(folder.path() + "/before", bytes);
  return recording::Image::before(folder.path(), launch).value();
}

template <class Number>
Results judged(Buffer::Type type, const std::vector<Number>& before, const std::vector<Number>& original,
               const std::vector<Number>& candidate) {
  compare::Ledger ledger;
  judge_buffer({"x", 0, before.size() * sizeof(Number), type},
               {image_of(before), {image_of(original)}, image_of(candidate)}, std::nullopt, ledger);
  return std::move(ledger).results();
}

template <class Number>
void expect_rounding_to_pass_and_no_more(Buffer::Type type) {
  std::mt19937 random(1);
  std::vector<Number> before(10'000), after = before, rounded = before, lazy = before;
  for (std::size_t i = 0; i < before.size(); ++i) {
    before[i] = std::uniform_real_distribution<Number>(100, 200)(random);
    after[i] = before[i] + Number(0.01), lazy[i] = before[i] + Number(0.008);
    rounded[i] = std::nextafter(after[i], i % 2 == 0 ? Number(0) : Number(1000));
  }
  EXPECT_EQ(judged(type, before, after, rounded).outcome, kAgree);
  // A fifth of the update is missing, which is a hundred-thousandth of the values.
  EXPECT_EQ(judged(type, before, after, lazy).outcome, kDiffer);
  rounded.back() = NAN;
  EXPECT_EQ(judged(type, before, after, rounded).outcome, kDiffer);
}

TEST(Buffers, AreHeldToWhatTheLaunchAdded) {
  expect_rounding_to_pass_and_no_more<float>(Buffer::Type::kFloat);
  expect_rounding_to_pass_and_no_more<double>(Buffer::Type::kDouble);
  expect_rounding_to_pass_and_no_more<float>(Buffer::Type::kUnknown);
  expect_rounding_to_pass_and_no_more<double>(Buffer::Type::kUnknown);
}

TEST(Buffers, LetNoHugeValueHideTheOthers) {
  EXPECT_EQ(judged<float>(Buffer::Type::kFloat, {0, 0, 0}, {3e38F, 1.5, 2.5}, {3e38F, 1.5, 2.6F}).summary,
            "x is 2.6, not 2.5, at element 2");
}

TEST(Buffers, HoldIntegersExactlyAndHalvesToTwoBits) {
  EXPECT_EQ(judged<int>(Buffer::Type::kUnknown, {0, 0}, {7, 1'000'000}, {7, 1'000'001}).summary,
            "x is 1000001, not 1000000, at byte 4");
  EXPECT_EQ(judged<std::uint16_t>(Buffer::Type::kHalf, {0}, {0x3C00}, {0x3C01}).outcome, kAgree);
  EXPECT_EQ(judged<std::uint16_t>(Buffer::Type::kHalf, {0}, {0x3C00}, {0xC000}).summary,
            "x is -2, not 1, at element 0");
  EXPECT_EQ(judged<std::uint16_t>(Buffer::Type::kBfloat, {0}, {0x3F80}, {0x3F84}).outcome, kDiffer);
}

TEST(Buffers, TakeZerosAndNansForNoEvidence) {
  EXPECT_EQ(judged<float>(Buffer::Type::kFloat, {1, 1}, {0, NAN}, {0, NAN}).outcome, kUnchecked);
}

recording::Launch launch_of_two_arrays() {
  const std::array<std::uint64_t, 3> arguments{0x7000'0000'0100, 0x7000'0000'0400, 5};
  return {.symbol = "_Z4axpyPK6float2Pdl",
          .arguments = std::string(reinterpret_cast<const char*>(arguments.data()), sizeof arguments),
          .parameters = {{0, 8}, {8, 8}, {16, 8}},
          .regions = {{0x7000'0000'0000, 0x1000}, {0x900, 4, kChunk, "count"}},
          .textures = {{3, "resource", "reading"}}};
}

TEST(Arguments, NameAndTypeThePartsOfOneAllocation) {
  const recording::Launch launch = launch_of_two_arrays();
  const std::vector<Buffer> buffers = find_buffers(
      launch, {"__global__ __launch_bounds__(64) void axpy(const float2* x, // a, b\n double y[], long n) {"});
  ASSERT_EQ(buffers.size(), 4);
  EXPECT_EQ(std::tie(buffers[1].name, buffers[1].bytes, buffers[1].type, buffers[1].is_read_only),
            std::tuple("`x`", 0x300, Buffer::Type::kFloat, true));
  EXPECT_EQ(std::tie(buffers[2].name, buffers[2].bytes, buffers[2].type),
            std::tuple("`y`", 0xC00, Buffer::Type::kDouble));
  EXPECT_EQ(buffers[3].name, "`count`");
  EXPECT_EQ(find_buffers(launch, {})[2].name, "argument 2");
  EXPECT_EQ(place_of_stray(0x7000'0000'1004, launch, buffers), "past the end of `y`");
}

TEST(RecordedLaunch, ReadsBackWholeOrNotAtAll) {
  const std::string bytes = to_bytes(launch_of_two_arrays());
  recording::Launch launch;
  ASSERT_TRUE(from_bytes(bytes, launch));
  EXPECT_EQ(to_bytes(launch), bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    std::string spoilt = bytes;
    spoilt[size] = '\x7F';
    if (recording::Launch other; from_bytes(spoilt, other)) find_buffers(other, {});
    EXPECT_FALSE(from_bytes(bytes.substr(0, size), launch)) << size;
  }
}

}  // namespace
}  // namespace hotwarp::experiment
