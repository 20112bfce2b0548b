// Which parts of a run its trace covers. The program can choose, with cudaProfilerStart and cudaProfilerStop, and so
// can hotwarp, by attaching late, pausing and detaching early.
#pragma once

#include <map>
#include <optional>

#include "import/trace/records.hpp"
#include "model/provenance.hpp"
#include "model/runs/timeline.hpp"

namespace hotwarp::import {

class Coverage {
 public:
  // Returns the pause that this ends, if it ends one.
  std::optional<Interval> start_profiler(Nanos time, std::uint32_t correlation);
  void stop_profiler(Nanos time) { stopped_ = time; }
  bool has_started_profiler() const { return first_correlation_.has_value(); }

  void attach(Nanos time);
  void detach(Nanos time) { own_pauses_.push_back({time, kLatestTime}); }
  const std::vector<Interval>& own_pauses() const { return own_pauses_; }
  // Work that is launched just as the tracer comes or goes may lack its call.
  bool has_edges() const { return starts_late_ || !own_pauses_.empty(); }

  // Buffers arrive late, so records from before a start can follow it in the file.
  bool is_early(Nanos time) const { return start_ && time < *start_; }
  bool is_early_call(std::uint32_t correlation) const { return correlation < first_correlation_; }
  bool holds(Nanos time) const;
  // The part of a range that is covered, from its first moment to its last. It has no end if it never got one.
  struct Part {
    Nanos start;
    std::optional<Nanos> end;
  };
  std::optional<Part> clip(Nanos start, std::optional<Nanos> end) const;

  std::optional<CaptureRange> capture_range() const;

 private:
  const Interval* own_pause_at(Nanos time) const;

  std::optional<Nanos> start_, stopped_;  // The first start; the cudaProfilerStop that is in force.
  std::optional<std::uint32_t> first_correlation_;
  std::map<Nanos, Nanos> pauses_;  // The program's pauses, from the end of each to its start.
  std::vector<Interval> own_pauses_;
  bool starts_late_ = false;
};

// The nodes of a graph that is under way as the tracer leaves get the time of CUPTI's last flush for their end, seconds
// later. So such a trace ends before that launch.
void end_before_unfinished_graph(Timeline& timeline);

}  // namespace hotwarp::import
