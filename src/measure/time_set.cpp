#include "measure/time_set.hpp"

#include <algorithm>

namespace hotwarp::measure {

namespace {

template <class Intervals>
TimeSet unite(const std::vector<Interval>& some, const Intervals& others) {
  TimeSet both;
  both.reserve(some.size() + others.size());
  auto other = others.begin();
  for (const Interval one : some) {
    for (; other != others.end() && other->start < one.start; ++other) both.append(*other);
    both.append(one);
  }
  for (; other != others.end(); ++other) both.append(*other);
  return both;
}

}  // namespace

TimeSet::TimeSet(std::vector<Interval> intervals) {
  std::sort(intervals.begin(), intervals.end(), [](Interval a, Interval b) { return a.start < b.start; });
  for (const Interval interval : intervals) append(interval);
}

void TimeSet::append(Interval interval) {
  if (interval.duration() <= 0) return;
  if (intervals_.empty() || interval.start > intervals_.back().end) {
    intervals_.push_back(interval);
    earlier_.push_back(total_);
  }
  intervals_.back().end = std::max(intervals_.back().end, interval.end);
  total_ = earlier_.back() + intervals_.back().duration();
}

void TimeSet::reserve(std::size_t intervals) {
  intervals_.reserve(intervals);
  earlier_.reserve(intervals);
}

TimeSet TimeSet::operator+(const TimeSet& other) const { return unite(intervals_, other.intervals_); }

TimeSet TimeSet::operator-(const TimeSet& other) const {
  TimeSet rest;
  for (Interval ours : intervals_) {
    std::size_t hole = std::max<std::size_t>(other.count_started_by(ours.start), 1) - 1;
    for (; hole < other.intervals_.size() && other.intervals_[hole].start < ours.end; ++hole) {
      rest.append({ours.start, other.intervals_[hole].start});
      ours.start = std::max(ours.start, other.intervals_[hole].end);
    }
    rest.append(ours);
  }
  return rest;
}

std::size_t TimeSet::count_started_by(Nanos time) const {
  const auto after = std::ranges::upper_bound(intervals_.begin(), intervals_.end(), time, {}, &Interval::start);
  return static_cast<std::size_t>(after - intervals_.begin());
}

std::size_t TimeSet::count_started_by(Nanos time, std::size_t guess) const {
  std::size_t low = guess, high = guess;
  for (std::size_t stride = 1; low > 0 && intervals_[low - 1].start > time; stride *= 2) {
    high = low - 1;
    low -= std::min(low, stride);
  }
  for (std::size_t stride = 1; high < intervals_.size() && intervals_[high].start <= time; stride *= 2) {
    low = high + 1;
    high = std::min(high + stride, intervals_.size());
  }
  const Interval* first = intervals_.data();
  return std::ranges::upper_bound(first + low, first + high, time, {}, &Interval::start) - first;
}

TimeSet busy_times(const View& timeline) {
  TimeSet busy;
  busy.reserve(timeline.ops.size());
  for (const GpuOp& op : timeline.ops) busy.append(op);
  return busy;
}

TimeSet with_busy_times(const TimeSet& times, const View& timeline) { return unite(times.intervals(), timeline.ops); }

TimeSet without_busy_times(const TimeSet& times, const View& timeline, Nanos negligible_ns) {
  TimeSet idle;
  auto next = times.intervals().begin();
  const auto end = times.intervals().end();
  Nanos reach = -kLatestTime;
  const auto idle_until = [&](Nanos time) {
    while (next != end && next->end <= reach) ++next;
    for (auto one = next; one != end && one->start < time; ++one)
      idle.append({std::max(one->start, reach), std::min(one->end, time)});
  };
  for (const GpuOp& op : timeline.ops) {
    if (op.duration() <= 0) continue;
    if (op.start > reach + negligible_ns) idle_until(op.start);
    reach = std::max(reach, op.end);
    if (next == end) break;
  }
  idle_until(kLatestTime);
  return idle;
}

}  // namespace hotwarp::measure
