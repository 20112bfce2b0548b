// Follows a trace as it grows, and decides when to start it, when to time untraced steps, and when there is enough.
#pragma once

#include <chrono>
#include <future>

#include "capture/timeline/recorder.hpp"
#include "capture/timeline/session.hpp"
#include "capture/tracer/trace_status.hpp"
#include "capture/tracer/window.hpp"

namespace hotwarp::capture {

class Watch {
 public:
  Watch(const Window& window, const CaptureOptions& options, SiteNames names, Recorder* recorder);

  // Call it many times a second. It never waits.
  bool is_enough();

 private:
  enum class Phase { kDelay, kTracing, kTiming, kDone, kGivenUp };

  double now_s() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  void enter(Phase phase);
  void poll();
  void schedule_next_poll();
  void go_on_tracing();
  void go_on_timing();
  void show_steps();
  bool awaits_detail();
  bool awaits_recording();
  bool has_its_steps() const;
  bool is_late() const;
  std::string progress() const;
  bool is_worth_a_pause() const;

  const Window& window_;
  const CaptureOptions& options_;
  Recorder* recorder_;
  double ordered_at_s_ = 0, recording_due_s_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Phase phase_ = Phase::kDelay;
  double phase_since_s_ = 0;
  std::optional<double> traced_since_s_, timing_since_s_;
  // For the PyTorch steps whose shapes and memory were last asked for.
  double detailed_launches_ = 0, detail_due_s_ = 0;
  std::size_t details_asked_ = 0, details_before_ = 0;
  int pauses_ = 0;

  SiteNames names_;
  TraceStatus seen_;
  std::uintmax_t trace_bytes_ = 0;
  std::future<TraceStatus> next_;  // Made on another thread, so that the program's output keeps flowing.
  double polled_at_s_ = 0, poll_due_s_ = 0, shown_at_s_ = 0;
};

}  // namespace hotwarp::capture
