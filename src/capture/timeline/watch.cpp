#include "capture/timeline/watch.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/format.hpp"
#include "base/system/console.hpp"

namespace hotwarp::capture {
namespace {

constexpr double kDetachingS = 2;       // CUPTI holds the program for this long.
constexpr double kSoonestPollS = 0.05;  // The tracer writes every 25 ms, so sooner there is little new to see.
// About five million launches, which take a second or two and a gigabyte to look through.
constexpr std::uintmax_t kMostWatchedBytes = std::uintmax_t{128} << 20U;

double seconds_of(const TraceStatus::Steps& steps, std::uint64_t count) {
  return static_cast<double>(steps.mean_ns) / 1e9 * static_cast<double>(count);
}

bool ends_nothing_real(const CaptureOptions& options) {
  return options.extent.keep_running || !options.job.empty() || (options.is_trial && !options.in_place);
}

// Enough for a median, and a second's worth unless fewer were traced.
std::uint64_t steps_to_time(const TraceStatus::Steps& steps) {
  constexpr std::uint64_t kFewest = 5;
  return std::max(kFewest, std::min(steps.traced, static_cast<std::uint64_t>(1 / seconds_of(steps, 1))));
}

}  // namespace

Watch::Watch(const Window& window, const CaptureOptions& options, SiteNames names, Recorder* recorder)
    : window_(window), options_(options), recorder_(recorder), names_(std::move(names)) {
  if (options.extent.delay_s == 0) enter(Phase::kTracing);
}

void Watch::enter(Phase phase) {
  phase_ = phase;
  phase_since_s_ = now_s();
  timing_since_s_.reset();
  poll_due_s_ = 0;
  if (phase == Phase::kGivenUp) return window_.order(trace::Mode::kSleep);
  if (phase != Phase::kDone) window_.order(phase == Phase::kTiming ? trace::Mode::kTime : trace::Mode::kTrace);
}

bool Watch::is_enough() {
  if (phase_ == Phase::kDelay && now_s() >= options_.extent.delay_s) enter(Phase::kTracing);
  if (phase_ == Phase::kDelay || phase_ == Phase::kGivenUp) return false;
  poll();
  if (traced_since_s_) phase_ == Phase::kTiming ? go_on_timing() : go_on_tracing();
  return phase_ == Phase::kDone;
}

// Looking takes a fifth of one core at most, and gets rarer as the run goes on, unless a decision is waiting for it.
void Watch::schedule_next_poll() {
  // A script's whole loop may be over in a second, and what looks like its step at first may be a layer.
  const bool is_young = !seen_.steps || seconds_of(*seen_.steps, seen_.steps->traced) < 2;
  const double traced_s = now_s() - *traced_since_s_;
  const bool is_urgent = options_.extent.ends_early() || phase_ == Phase::kTiming ||
                         ((seen_.is_pytorch || recorder_ != nullptr) && is_young) || traced_s < 1;
  // The first looks are slow, since they read symbols, and a short loop should still be recorded.
  const double poll_took_s = recorder_ != nullptr && traced_s < 2 ? 0 : now_s() - polled_at_s_;
  poll_due_s_ = now_s() + std::max(4 * poll_took_s, is_urgent ? kSoonestPollS : std::max(0.5, traced_s / 16));
}

// Ranks step together, so the largest trace speaks for all.
void Watch::poll() {
  if (next_.valid()) {
    if (next_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    seen_ = next_.get();
    schedule_next_poll();
    show_steps();
  }
  if (now_s() < poll_due_s_) return;
  poll_due_s_ = now_s() + kSoonestPollS;
  std::pair<std::uintmax_t, std::string> largest;
  for (const std::string& path : window_.traces()) {
    std::error_code failure;
    if (const auto bytes = std::filesystem::file_size(path, failure); !failure)
      largest = std::max(largest, {bytes, path});
  }
  if (largest.second.empty()) return;
  if (!traced_since_s_) traced_since_s_ = shown_at_s_ = now_s();
  trace_bytes_ = largest.first;
  if (trace_bytes_ > kMostWatchedBytes) return show_steps();
  polled_at_s_ = now_s();
  next_ = std::async(std::launch::async, poll_trace, largest.second, options_.analysis, std::ref(names_),
                     recorder_ != nullptr && recorder_->may_order());
}

// In a run that is traced to its end, the pause must be a small part, and the loop must be likely to outlast it. One
// that missed, since the program went on to other work, is tried again.
bool Watch::is_worth_a_pause() const {
  constexpr int kMostPauses = 3;
  constexpr double kShortestRunS = 5 * kDetachingS, kShortestLoopS = 2;
  const auto& steps = seen_.steps;
  return seen_.can_pause && steps && steps->untraced == 0 && steps->leave_gpu_idle && !options_.analysis.whole_run &&
         pauses_ < kMostPauses && steps->traced >= 3 && seconds_of(*steps, steps->traced) >= kShortestLoopS &&
         now_s() - phase_since_s_ >= kShortestRunS;
}

// Asks for PyTorch's shapes and memory over more than three steps, so that they are seen to repeat or grow, and returns
// whether they are still to come. It asks again if the step turns out to be over twice as long as it first seemed.
bool Watch::awaits_detail() {
  constexpr double kSteps = 3.25, kSlowdown = 4;
  constexpr std::size_t kMostDetails = 3;
  const auto& steps = seen_.steps;
  if (!seen_.is_pytorch || !steps || options_.without_shapes) return false;
  if (steps->launches > 2 * detailed_launches_ && details_asked_ < kMostDetails) {
    ++details_asked_;
    detailed_launches_ = steps->launches;
    details_before_ = seen_.details;
    detail_due_s_ = now_s() + 1 + kSlowdown * kSteps * seconds_of(*steps, 1);
    window_.order(trace::Mode::kTrace, static_cast<std::uint32_t>(std::ceil(kSteps * steps->launches)));
  }
  return seen_.details == details_before_ && now_s() < detail_due_s_;
}

// Asks for launches of the hot kernels once they are known, and returns whether they are still to come. A loop that is
// only guessed at must last a while first.
bool Watch::awaits_recording() {
  constexpr double kShortestGuessS = 0.25, kSlackS = 0.5, kSteps = 3, kLongestS = 120;
  const auto& steps = seen_.steps;
  if (recorder_ == nullptr || !steps) return false;
  const bool is_known =
      steps->traced >= kSteps && (seen_.awaited.empty() || seconds_of(*steps, steps->traced) >= kShortestGuessS);
  const bool has_ordered = (is_known || has_its_steps() || is_late()) && recorder_->order(window_, seen_.hot);
  if (has_ordered) ordered_at_s_ = now_s();
  if (has_ordered || recorder_->is_under_way()) recording_due_s_ = now_s() + kSlackS + kSteps * seconds_of(*steps, 1);
  return now_s() < std::min(recording_due_s_, ordered_at_s_ + kLongestS) && !recorder_->is_done();
}

// A guess may end the tracing of a program that goes on, or a run whose writes are thrown away, but never a real run.
// It is believed once it has more iterations than a model has layers, or lasts longer than a forward pass.
bool Watch::has_its_steps() const {
  constexpr std::uint64_t kMostLayers = 130;
  constexpr double kLongestPassS = 2;
  const Extent& extent = options_.extent;
  const auto& steps = seen_.steps;
  if (!extent.steps || !steps || steps->traced < *extent.steps) return false;
  const double traced_s = seconds_of(*steps, steps->traced);
  return traced_s >= extent.least_s &&
         (seen_.awaited.empty() ||
          (ends_nothing_real(options_) && (steps->traced > kMostLayers || traced_s > kLongestPassS)));
}

bool Watch::is_late() const {
  return options_.extent.duration_s && now_s() - *traced_since_s_ >= *options_.extent.duration_s;
}

void Watch::go_on_tracing() {
  if (awaits_detail() || awaits_recording()) return;
  const Extent& extent = options_.extent;
  if (!extent.ends_early()) {
    if (!is_worth_a_pause()) return;
    ++pauses_;
    return enter(Phase::kTiming);
  }
  const bool has_steps = has_its_steps();
  const bool is_hopeless = !extent.duration_s && trace_bytes_ > kMostWatchedBytes;
  if (!has_steps && !is_late() && !is_hopeless) return;
  if (!has_steps && !is_late() && !ends_nothing_real(options_)) {
    print_message(
        strf("hotwarp: {} and still not the steps that were asked for, so tracing ends here and the program goes on. "
             "Press Ctrl-C for a report now.",
             progress()));
    return enter(Phase::kGivenUp);
  }
  const bool wants_untraced_steps =
      seen_.steps && (extent.detaching == Extent::Detaching::kAlways ||
                      (extent.detaching == Extent::Detaching::kIfGpuIdles && seen_.steps->leave_gpu_idle));
  const bool stays_attached = seen_.launches_graphs && !window_.may_hold();
  enter(wants_untraced_steps && seen_.can_pause && !stays_attached && trace_bytes_ <= kMostWatchedBytes ? Phase::kTiming
                                                                                                        : Phase::kDone);
}

void Watch::go_on_timing() {
  constexpr double kLongestDrainS = 10;  // The tracer waits this long for the GPU before it gives up detaching.
  constexpr double kSlack = 2;
  if (seen_.is_timing && !timing_since_s_) timing_since_s_ = now_s();
  const auto& steps = seen_.steps;
  const bool has_steps = steps && steps->untraced >= steps_to_time(*steps);
  const double steps_s = steps ? kSlack * seconds_of(*steps, timing_since_s_ ? steps_to_time(*steps) : 1) : 0;
  const bool is_overdue = timing_since_s_ ? now_s() - *timing_since_s_ > 1 + steps_s
                                          : now_s() - phase_since_s_ > kLongestDrainS + kDetachingS + steps_s;
  if (has_steps || is_overdue) enter(options_.extent.ends_early() ? Phase::kDone : Phase::kTracing);
}

std::string Watch::progress() const {
  if (trace_bytes_ > kMostWatchedBytes)
    return strf("the trace holds {}", format_bytes(static_cast<double>(trace_bytes_)));
  const auto& steps = seen_.steps;
  const std::string waiting = options_.extent.steps && !seen_.awaited.empty() ? "; waiting for " + seen_.awaited : "";
  if (!steps) return "no steady steps yet" + waiting;
  const std::string time = format_duration(steps->mean_ns);
  if (waiting.empty() || steps->loop.empty())
    return strf("{} of {}{}", format_plural(steps->traced, "step"), time, waiting);
  return strf("{} of {} in {}{}, unless --step-at names this one", format_plural(steps->traced, "iteration"), time,
              steps->loop, waiting);
}

// After ten seconds, and then each time that the run has doubled.
void Watch::show_steps() {
  constexpr double kLongRunS = 10;
  const double traced_s = now_s() - *traced_since_s_, shown_s = shown_at_s_ - *traced_since_s_;
  if (traced_s < std::max(kLongRunS, 2 * shown_s) || options_.is_repeat) return;
  shown_at_s_ = now_s();
  const char* hint = shown_s > 0 || options_.extent.duration_s ? ""
                     : options_.extent.steps
                         ? " Press Ctrl-C for a report now. With --duration SECONDS, tracing stops after a set time."
                         : " Press Ctrl-C for a report now. With --steps 20 or --duration 5, tracing stops by "
                           "itself, and with --keep-running as well, the program carries on.";
  print_message(strf("hotwarp: after {} of tracing, {}.{}", format_duration(1e9 * traced_s), progress(), hint));
}

}  // namespace hotwarp::capture
