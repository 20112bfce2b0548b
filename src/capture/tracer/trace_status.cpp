#include "capture/tracer/trace_status.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "import/readers.hpp"
#include "measure/loops/steps.hpp"

namespace hotwarp::capture {
namespace {

void add_steps(const measure::Screened& run, const pipeline::AnalyzeOptions& options, bool wants_hot,
               TraceStatus& status) {
  constexpr double kLeastIdleShare = 0.05;  // With less, the step is within a twentieth of its untraced time.
  const View& timeline = run.view.timeline;
  const auto found = measure::find_loops(run, measure::StageTree(timeline), {options.range, options.step_at});
  const auto& steps = found.steps;
  if (steps && !steps->state.is_judged) return;
  status.awaited = found.awaited;
  if (!steps) return;
  if (wants_hot) status.hot = hot_kernels(run, steps, options);
  const SteadyState& state = steps->state;
  const Nanos idle_ns = measure::without_busy_times(steps->span, timeline).duration();
  status.steps = {state.steps,
                  state.untraced_steps,
                  state.mean_ns,
                  state.counts.value_or(StepCounts{}).launches,
                  ratio(idle_ns, steps->span.duration()) > kLeastIdleShare,
                  loop_label(found.loops.at(state.loop.value_or(0)))};
}

}  // namespace

TraceStatus poll_trace(const std::string& trace, const pipeline::AnalyzeOptions& options, SiteNames& names,
                       bool wants_hot) try {
  const auto read = [&] {
    import::ByteSource source = import::ByteSource::open(trace);
    return import::read_hotwarp_trace(source, {.range = options.range}, names.records());
  };
  if (!import::is_hotwarp_trace(import::ByteSource::open(trace).peek(import::kHeadBytes))) return {};
  Profile profile = read();
  if (names.add(profile.timelines.front().sites)) profile = read();
  Timeline& timeline = profile.timelines.front();
  if (timeline.ops.empty() || !timeline.own_tracing) return {};
  OwnTracing& own = *timeline.own_tracing;
  const auto is_over = [](Interval one) { return one.end != kLatestTime; };
  TraceStatus status{
      .can_pause = own.can_detach && profile.environment.provenance.capture_range != CaptureRange::kFromProfilerStart,
      .launches_graphs = std::ranges::count(timeline.functions, ApiRole::kGraphLaunch, &ApiFunction::role) > 0,
      .is_timing = !own.untraced_calls.empty() && !own.pauses.empty() && !is_over(own.pauses.back()) &&
                   own.untraced_calls.back().time >= own.pauses.back().start,
      .is_pytorch = std::ranges::any_of(
          timeline.sites.frames(),
          [](const Frame& one) { return contains(one.file, "/torch/") || contains(one.module, "libtorch_python"); }),
      .details = static_cast<std::size_t>(std::ranges::count_if(own.detailed, is_over))};
  // The program goes on beyond what has been written.
  if (own.pauses.empty() || is_over(own.pauses.back()))
    own.pauses.push_back({measure::extent_of(View{timeline}).end, kLatestTime});
  add_steps(measure::screen(timeline, options.range), options, wants_hot, status);
  return status;
} catch (const Error&) {
  return {};
}

}  // namespace hotwarp::capture
