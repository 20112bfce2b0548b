// The result of analysing one run. schemas/analysis-1.schema.json defines each figure.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/runs/profile.hpp"
#include "result/code.hpp"
#include "result/finding.hpp"
#include "result/frame_times.hpp"
#include "result/kernel_stats.hpp"
#include "result/steady_state.hpp"
#include "result/timeline_view.hpp"

namespace hotwarp::inline result {

// All that one process contributes, small enough to keep for every rank of a job.
struct ProcessReport : Tables {
  ProcessId process;
  RunBound bound = RunBound::kUnknown;
  std::uint64_t range_instances = 0;  // Of the range that was asked for.
  std::vector<LoopStats> loops;       // Each comes after its parent.
  std::optional<SteadyState> steady_state;
  bool was_searched_for_steps = false;
  std::uint64_t gpu_page_faults = 0, cpu_page_faults = 0;
  Code code;  // Of the part that is judged, like the next.
  Diagnosis diagnosis;
  Notices notices;
  std::optional<TimelineView> view;  // This and the next are for drawing.
  std::vector<FrameTimes> frames;

  // The steady state, if the diagnosis is of that and not of the whole span.
  const SteadyState* judged_steps() const { return steady_state && steady_state->is_judged ? &*steady_state : nullptr; }
  const Tables& judged() const { return judged_steps() != nullptr ? steady_state->tables : *this; }
  bool ran_out_of_memory() const { return code.memory && code.memory->failure; }
  // That of the steady state, or else the outermost. Null if there are no loops.
  const LoopStats* step_loop() const;
  // The stage that marks that loop, or the nearest around it, if it makes up most of the run.
  const StageStats* step_stage() const;
};

struct RankStats {
  ProcessId process;
  std::string file;  // The trace that it came from, if known.
  RunBound bound;
  TimeBreakdown time;
  std::optional<std::int64_t> peak_memory_bytes = {};
};

// The rank with the most time of its own, which is the one that the others wait for.
struct Straggler {
  std::size_t rank = 0;  // In Analysis::ranks.
  Nanos lag_ns = 0;      // Its own time less the median of the others'.
  double lag_pct = 0;    // Of its span.
  bool matters = false;  // Whether the lag reaches the share that makes a finding.
  Nanos saving_ns = 0;   // Its lag behind the next slowest, which limits what fixing it alone can save.
  StagePath stage;       // The innermost one that holds at least half of the lag, if any does.
  // What it has more of than the others, in that stage or else in the whole span.
  Nanos extra_gpu_ns = 0, extra_idle_ns = 0;
};

// With several processes, the process, bound, time, diagnosis and view are the slowest one's; the tables sum all.
struct Analysis : ProcessReport {
  std::vector<Input> inputs;
  Environment environment;
  std::string range, step_at;
  bool is_whole_run = false;     // By --whole-run.
  std::vector<RankStats> ranks;  // Empty for a single process.
  std::size_t slowest = 0;       // In `ranks`: the straggler if it matters, or else the one with the longest span.
  std::optional<Straggler> straggler;
  std::string next_command;  // The smallest capture that could change the answer.
  std::string next_command_reason;
  std::optional<SanitizerLog> sanitizer;
  WallTimes wall;
  std::map<std::string, PrintedMetric> printed;
  std::optional<StageTimers> timers;
  std::optional<Trials> trials;

  // hotwarp chose which part to trace, so the totals say nothing of the whole run.
  bool is_partial() const { return provenance().capture_range == CaptureRange::kWindow || time.paused_ns; }
  const Provenance& provenance() const { return environment.provenance; }
};

// The analysis with the time and tables of its steady steps in place of the whole span's, where it is judged by them.
Analysis as_judged(Analysis analysis);

}  // namespace hotwarp::inline result
