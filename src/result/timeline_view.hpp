// A timeline thinned for drawing. Its size is bounded, however long the trace.
#pragma once

#include <string>
#include <vector>

#include "model/kernels/kernel_code.hpp"
#include "model/runs/timeline.hpp"

namespace hotwarp::inline result {

struct TimelineView {
  // At some 25 bytes each, these leave most of the 5 MB that a report may take.
  static constexpr std::size_t kMostMarks = 50'000;

  enum class Kind { kStage, kCall, kWait, kKernel, kCopy, kIdle, kLeftOut, kLoop, kFunction, kLine, kOperator };

  struct Label {
    Kind kind;
    std::string name;
    std::string key = {};  // What else on the page is the same thing: "kernel:NAME", "line:FILE:12", "loop:0".
  };

  // One event, or several neighbours that together last no longer than the resolution.
  struct Mark : Interval {
    Index label = 0;  // Of the longest event.
    std::uint64_t count = 1;
    Nanos longest_ns = 0, busy_ns = 0;
    std::uint64_t bytes = 0;
    bool stays_exact = false;
  };

  struct Lane {
    std::string group, name;  // "GPU 0", "Stream 7"
    Kind kind;
    std::vector<Mark> marks = {};  // Sorted by start.
  };

  Nanos duration_ns = 0;    // From the first analysed moment to the last. Marks count from the first.
  Nanos resolution_ns = 0;  // 0 if every event has a mark of its own.
  Interval exact_stretch;   // In mid-run. Its events are never merged, so that a long run still shows its pattern.
  std::optional<Interval> typical_step;
  std::vector<Label> labels;
  std::vector<Lane> lanes;
  // The labels of a line or an operator, and of a kernel that it launches.
  std::vector<std::pair<Index, Index>> launches;
  std::uint64_t hidden_ranges = 0;  // Nested too deep, or on too many threads, to get a lane.
};

inline std::string kernel_key(const std::string& name) { return "kernel:" + name; }
inline std::string operator_key(const std::string& name) { return "operator:" + name; }
inline std::string loop_key(std::size_t number) { return "loop:" + std::to_string(number); }
inline std::string line_key(const SourceLocation& place) {
  return "line:" + (place.file.empty() ? place.function : place.file + ":" + std::to_string(place.line));
}

}  // namespace hotwarp::inline result
