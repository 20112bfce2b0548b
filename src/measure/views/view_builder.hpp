#pragma once

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "result/timeline_view.hpp"

namespace hotwarp::measure {

// Takes each lane's events in order. Whenever there are too many marks, it merges them at a coarser resolution.
class ViewBuilder {
 public:
  using Kind = TimelineView::Kind;
  using Mark = TimelineView::Mark;

  ViewBuilder(Interval extent, Interval exact_stretch) : extent_(extent) {
    view_.duration_ns = extent.duration();
    view_.exact_stretch = on_own_clock(exact_stretch);
  }

  Index label(Kind kind, std::string_view name, const std::string& key = "") {
    constexpr std::size_t kLongestName = 80, kMostLabels = 4000;  // More would crowd the marks out of the file.
    if (labels_.size() >= kMostLabels && !key.empty()) return label(kind, "(a minor one)");
    const auto [entry, is_new] = labels_.try_emplace({kind, elide(name, kLongestName), key}, view_.labels.size());
    if (is_new) view_.labels.push_back({kind, std::get<1>(entry->first), key});
    return entry->second;
  }

  Index lane(std::string group, std::string name, Kind kind) {
    view_.lanes.push_back({std::move(group), std::move(name), kind});
    return static_cast<Index>(view_.lanes.size() - 1);
  }

  void add(Index lane, Interval when, Index label, std::uint64_t bytes = 0) {
    if (when.end < extent_.start || when.start > extent_.end) return;
    when = on_own_clock(when);
    const bool stays_exact = when.end > view_.exact_stretch.start && when.start < view_.exact_stretch.end &&
                             ++exact_marks_ <= TimelineView::kMostMarks / 2;
    append(view_.lanes[lane].marks, {when, label, 1, when.duration(), when.duration(), bytes, stays_exact});
    while (marks_ > TimelineView::kMostMarks) coarsen();
  }

  TimelineView finish() && {
    std::erase_if(view_.lanes, [](const TimelineView::Lane& lane) { return lane.marks.empty(); });
    return std::move(view_);
  }

 private:
  void append(std::vector<Mark>& marks, const Mark& next) {
    if (marks.empty() || marks.back().stays_exact || next.stays_exact ||
        std::max(marks.back().end, next.end) - marks.back().start > view_.resolution_ns) {
      ++marks_;
      return marks.push_back(next);
    }
    Mark& last = marks.back();
    if (next.longest_ns > last.longest_ns)
      std::tie(last.label, last.longest_ns) = std::pair(next.label, next.longest_ns);
    last.busy_ns += std::clamp(next.end - last.end, Nanos{0}, next.busy_ns);
    last.end = std::max(last.end, next.end);
    last.count += next.count;
    last.bytes += next.bytes;
  }

  Interval on_own_clock(Interval when) const {
    const auto shift = [&](Nanos time) { return std::clamp(time, extent_.start, extent_.end) - extent_.start; };
    return {shift(when.start), shift(when.end)};
  }

  // By half again each time: close to the finest resolution that fits, in at most a hundred rounds.
  void coarsen() {
    constexpr Nanos kFinestNs = 100;
    view_.resolution_ns = std::max(kFinestNs, view_.resolution_ns + view_.resolution_ns / 2);
    marks_ = 0;
    for (TimelineView::Lane& lane : view_.lanes) {
      for (const Mark& mark : std::exchange(lane.marks, {})) append(lane.marks, mark);
    }
  }

  Interval extent_;
  TimelineView view_;
  std::map<std::tuple<Kind, std::string, std::string>, Index> labels_;
  std::size_t marks_ = 0, exact_marks_ = 0;
};

}  // namespace hotwarp::measure
