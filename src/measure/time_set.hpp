#pragma once

#include <vector>

#include "model/runs/view.hpp"

namespace hotwarp::measure {

// A set of moments, as disjoint intervals in order.
class TimeSet {
 public:
  TimeSet() = default;
  explicit TimeSet(std::vector<Interval> intervals);

  // `interval` must not start before the one appended last.
  void append(Interval interval);
  void reserve(std::size_t intervals);

  TimeSet operator+(const TimeSet& other) const;
  TimeSet operator-(const TimeSet& other) const;
  TimeSet operator&(const TimeSet& other) const { return *this - (*this - other); }

  const std::vector<Interval>& intervals() const { return intervals_; }
  Nanos duration() const { return total_; }
  bool contains(Nanos time) const { return contains(time, count_started_by(time)); }
  // How much of the set lies before `time`, or within `interval`.
  Nanos before(Nanos time) const { return before(time, count_started_by(time)); }
  Nanos within(Interval interval) const { return before(interval.end) - before(interval.start); }

  // Gives the same answers, much sooner when each time is near the one before.
  class Cursor {
   public:
    explicit Cursor(const TimeSet& set) : set_(set) {}

    bool contains(Nanos time) { return set_.contains(time, seek(time)); }
    Nanos before(Nanos time) { return set_.before(time, seek(time)); }
    Nanos within(Interval interval) {
      const Nanos earlier = before(interval.start);
      return Cursor(*this).before(interval.end) - earlier;
    }

   private:
    std::size_t seek(Nanos time) {
      const std::vector<Interval>& all = set_.intervals_;
      const bool has_moved =
          (started_ > 0 && all[started_ - 1].start > time) || (started_ < all.size() && all[started_].start <= time);
      return has_moved ? started_ = set_.count_started_by(time, started_) : started_;
    }

    const TimeSet& set_;
    std::size_t started_ = 0;
  };

 private:
  // How many intervals start by `time`. The search spreads outward from `guess`.
  std::size_t count_started_by(Nanos time, std::size_t guess) const;
  std::size_t count_started_by(Nanos time) const;
  bool contains(Nanos time, std::size_t started) const { return started > 0 && time < intervals_[started - 1].end; }
  Nanos before(Nanos time, std::size_t started) const {
    if (started == 0) return 0;
    const Interval last = intervals_[started - 1];
    return earlier_[started - 1] + (time < last.end ? time : last.end) - last.start;
  }

  std::vector<Interval> intervals_;
  std::vector<Nanos> earlier_;  // The duration of the intervals before each.
  Nanos total_ = 0;
};

// When any device was at work.
TimeSet busy_times(const View& timeline);
// These add and subtract the busy times without storing them, which would take an interval for each kernel. Idle gaps
// of at most `negligible_ns` count as busy.
TimeSet with_busy_times(const TimeSet& times, const View& timeline);
TimeSet without_busy_times(const TimeSet& times, const View& timeline, Nanos negligible_ns = 0);

}  // namespace hotwarp::measure
