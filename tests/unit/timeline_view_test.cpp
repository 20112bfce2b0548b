#include "measure/views/timeline_view.hpp"

#include <gtest/gtest.h>

#include <random>

#include "measure/scope.hpp"
#include "measure/stage_tree.hpp"

namespace hotwarp {
namespace {

using Kind = TimelineView::Kind;

constexpr Nanos kLongNs = 1'000'000'000;

// Kernels and gaps whose lengths span five orders of magnitude, with one very long kernel among them.
Timeline random_timeline(std::size_t launches, Index streams) {
  std::mt19937 random(launches);
  const auto length = [&] { return Nanos{100} << (random() % 16); };
  Timeline timeline;
  timeline.kernels = {{"usual"}, {"long"}};
  timeline.streams.resize(streams);
  Nanos now = 0;
  for (std::size_t i = 0; i < launches; ++i) {
    const bool is_long = i == launches / 2;
    const Interval when{now, now + (is_long ? kLongNs : length())};
    timeline.ops.push_back({when, kNoIndex, is_long ? 1U : 0U, static_cast<Index>(random() % streams)});
    now = when.end + length();
  }
  return timeline;
}

TEST(TimelineView, ThinningLosesNoTimeAndNoLongEvent) {
  for (const auto& [launches, streams] : {std::pair{100U, 1U}, {300'000U, 1U}, {200'000U, 500U}}) {
    const Timeline whole = random_timeline(launches, streams);
    const View timeline{whole};
    const measure::Scope scope{.span = measure::TimeSet({{0, timeline.ops.back().end}})};
    const TimelineView view = measure::make_view(timeline, measure::StageTree(timeline), scope, {});

    std::size_t marks = 0, kernels = 0, long_ones = 0;
    Nanos busy_ns = 0, idle_ns = 0;
    for (const TimelineView::Lane& lane : view.lanes) {
      marks += lane.marks.size();
      for (const TimelineView::Mark& mark : lane.marks) {
        (lane.kind == Kind::kIdle ? idle_ns : busy_ns) += mark.busy_ns;
        kernels += lane.kind == Kind::kKernel ? mark.count : 0;
        long_ones += view.labels[mark.label].name == "long" && mark.duration() == kLongNs ? 1 : 0;
        ASSERT_TRUE(mark.count == 1 || mark.end <= view.exact_stretch.start || mark.start >= view.exact_stretch.end);
        ASSERT_TRUE(mark.count == 1 || mark.duration() <= view.resolution_ns);
      }
    }
    EXPECT_LE(marks, TimelineView::kMostMarks);
    EXPECT_GE(marks, std::min<std::size_t>(launches, TimelineView::kMostMarks / 2));
    EXPECT_GT(view.exact_stretch.duration(), kLongNs);
    EXPECT_EQ(kernels, launches);
    EXPECT_EQ(long_ones, 1);
    EXPECT_EQ(busy_ns, measure::busy_times(timeline).duration());
    EXPECT_EQ(idle_ns, view.duration_ns - busy_ns);
  }
}

}  // namespace
}  // namespace hotwarp
