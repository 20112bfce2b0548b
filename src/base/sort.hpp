#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace hotwarp::inline base {
namespace sorting {

// Moves each event that is a little late back to its place. One that is far out starts a run; returns where they start.
template <class Event, class Order>
std::vector<Event*> sort_into_runs(std::vector<Event>& events, Order is_before) {
  constexpr std::ptrdiff_t kNear = 32;  // Bounds the work for each event, which keeps this pass linear.
  std::vector<Event*> starts{events.data()};
  for (Event& event : events) {
    Event* place = &event;
    if (place == events.data() || !is_before(event, place[-1])) continue;
    if (place - starts.back() > kNear && is_before(event, place[-kNear])) {
      starts.push_back(place);
      continue;
    }
    const Event late = event;
    for (; place != starts.back() && is_before(late, place[-1]); --place) *place = place[-1];
    *place = late;
  }
  return starts;
}

}  // namespace sorting

// A stable sort that takes linear time on what tools write: a few tables or buffers, each nearly in order.
template <class Event, class Order>
void sort_nearly_sorted(std::vector<Event>& events, Order is_before) {
  const std::vector<Event*> starts = sorting::sort_into_runs(events, is_before);
  const auto start_of = [&](std::size_t run) {
    return run < starts.size() ? starts[run] : events.data() + events.size();
  };
  for (std::size_t width = 1; width < starts.size(); width *= 2) {
    for (std::size_t run = 0; run + width < starts.size(); run += 2 * width) {
      Event* middle = starts[run + width];  // Only the parts that overlap in time need merging.
      Event* first = std::upper_bound(starts[run], middle, *middle, is_before);
      Event* last = std::lower_bound(middle, start_of(run + 2 * width), middle[-1], is_before);
      std::inplace_merge(first, middle, last, is_before);
    }
  }
}

}  // namespace hotwarp::inline base
