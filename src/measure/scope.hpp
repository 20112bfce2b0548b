// Decides which part of a timeline is analysed.
#pragma once

#include <optional>
#include <string>

#include "measure/time_set.hpp"

namespace hotwarp::measure {

struct Scope {
  TimeSet span;  // The analysed time.
  TimeSet host;  // The part of it in which the host's time counts. In the rest, only launched GPU work does.
  Nanos startup_ns = 0, paused_ns = 0;
  std::uint64_t range_instances = 0;
};

struct ScopedView {
  View timeline;
  Scope scope;
};

// What threads did while `range` was open, or all if none is named, less the one-time start-up.
ScopedView view_of_range(const View& wider, const std::string& range);

// The steady steps alone. A host that runs ahead launches a step long before it runs.
ScopedView view_of_steps(const ScopedView& wider, const TimeSet& launching, const TimeSet& running);

// With the holes in the span closed, so that it runs from 0 to the span's duration.
ScopedView squeezed(ScopedView view);

// For a run in which nothing repeats: the scope with the host's pauses among the fills of its inputs as start-up, if
// there are any.
std::optional<Scope> without_input_setup(const ScopedView& view);

// From the first event to the last.
Interval extent_of(const View& timeline);
Nanos start_of(const View& timeline);  // The same, with no pass over the events, of which there must be some.

}  // namespace hotwarp::measure
