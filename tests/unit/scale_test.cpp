// Each shortcut that large traces take gives what the plain way gives.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>
#include <random>
#include <stdexcept>
#include <thread>

#include "base/memo.hpp"
#include "base/parallel.hpp"
#include "base/sort.hpp"
#include "measure/time_set.hpp"
#include "model/stage_name.hpp"

namespace hotwarp {
namespace {

// Runs `property` with many seeds, giving it a function that draws a number below a limit.
template <class Property>
void check(Property property) {
  EXPECT_TRUE(rc::check([&](unsigned seed) {
    std::mt19937 random(seed);
    property([&](int limit) { return static_cast<int>(random() % limit); });
  }));
}

TEST(SortNearlySorted, IsAStableSort) {
  check([](auto below) {
    std::vector<std::pair<int, int>> events;
    const int jitter = 1 + below(200);
    for (int table = below(6); table > 0; --table) {
      for (int i = 0, rows = below(300); i < rows; ++i) events.emplace_back(i + below(jitter), events.size());
    }
    auto expected = events;
    std::sort(expected.begin(), expected.end());
    sort_nearly_sorted(events, [](auto a, auto b) { return a.first < b.first; });
    RC_ASSERT(events == expected);
  });
}

TEST(Memo, AgreesWithAMap) {
  check([](auto below) {
    Memo<2, int> memo;
    std::map<Memo<2, int>::Key, int> expected, listed;
    for (int i = 0; i < 500; ++i) {
      const Memo<2, int>::Key key{below(20) - 10, std::int64_t{below(8)} << 60U};
      RC_ASSERT(memo.get(key, [&] { return i; }) == expected.try_emplace(key, i).first->second);
    }
    memo.for_each([&](const auto& key, int value) { listed[key] = value; });
    RC_ASSERT(listed == expected);
  });
}

TEST(TimeSetCursor, AgreesWithASearchWhereverItJumps) {
  check([](auto below) {
    std::vector<Interval> intervals(below(100));
    for (Interval& interval : intervals) interval.end = (interval.start = below(1000)) + below(10);
    const measure::TimeSet set(intervals);
    measure::TimeSet::Cursor cursor(set);
    for (int i = 0; i < 100; ++i) {
      const Nanos start = below(1100) - 50, end = start + below(200);
      RC_ASSERT(cursor.within({start, end}) == set.within({start, end}));
      RC_ASSERT(cursor.contains(end) == set.contains(end));
    }
  });
}

TEST(StageNamer, AgreesWithNamingEachRange) {
  const std::vector<std::string> words{"step", "layer", " ", "#", "0", "7", "10", ".", "/", "[", "]", ", seq = ", "_"};
  check([&](auto below) {
    StageNamer namer;
    StringPool names;
    for (int i = 0; i < 200; ++i) {
      std::string text;
      for (int left = below(5); left > 0; --left) text += words[below(static_cast<int>(words.size()))];
      RC_ASSERT(names[namer.intern(text, names)] == stage_name(text));
    }
  });
}

class ForEachInOrder : public testing::TestWithParam<std::size_t> {
  void SetUp() override { set_thread_limit(GetParam()); }
  void TearDown() override { set_thread_limit(std::thread::hardware_concurrency()); }
};

TEST_P(ForEachInOrder, KeepsTheOrderAndHoldsFewResults) {
  std::vector<std::size_t> seen, expected(1000);
  std::iota(expected.begin(), expected.end(), 0);
  std::atomic<std::size_t> held = 0;
  for_each_in_order(expected.size(), [&](std::size_t index) -> InOrder {
    EXPECT_LE(++held, 4 * GetParam());
    run_together({[] {}, [] {}});
    return [&, index] {
      seen.push_back(index);
      --held;
    };
  });
  EXPECT_EQ(seen, expected);
}

TEST_P(ForEachInOrder, ThrowsTheFirstFailureByIndex) {
  std::size_t finished = 0;
  try {
    for_each_in_order(1000, [&](std::size_t index) -> InOrder {
      if (index >= 500) throw std::runtime_error(std::to_string(index));
      return [&] { ++finished; };
    });
    FAIL();
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "500");
  }
  EXPECT_EQ(finished, 500U);
}

INSTANTIATE_TEST_SUITE_P(Threads, ForEachInOrder, testing::Values(1, 2, 8));

}  // namespace
}  // namespace hotwarp
