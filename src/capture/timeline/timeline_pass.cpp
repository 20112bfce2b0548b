#include "capture/timeline/timeline_pass.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/system/signals.hpp"
#include "base/text.hpp"
#include "capture/timeline/nsys_pass.hpp"
#include "capture/timeline/pass.hpp"
#include "capture/timeline/watch.hpp"
#include "capture/tracer/embedded_tracer.hpp"
#include "capture/tracer/packages.hpp"
#include "capture/tracer/site_names.hpp"
#include "capture/tracer/tracing_cost.hpp"
#include "experiment/hook.hpp"
#include "experiment/output_recorder.hpp"
#include "import/readers.hpp"
#include "inject/tracer/trace_format.hpp"
#include "nvidia/nvidia_tools.hpp"

namespace hotwarp::capture {
namespace {

namespace fs = std::filesystem;

struct Trace {
  std::string path;
  Profile profile;

  const Timeline& timeline() const { return profile.timelines.front(); }
};

// By rank, then by when they began.
std::vector<Trace> read_traces(const Window& window, const std::string& range) {
  std::vector<Trace> traces;
  for (const std::string& path : window.traces()) {
    import::ByteSource source = import::ByteSource::open(path);
    if (!import::is_hotwarp_trace(source.peek(import::kHeadBytes))) continue;  // Killed before its first write.
    traces.push_back({path, import::read_hotwarp_trace(source, {.range = range})});
  }
  const auto order = [](const Trace& trace) {
    const Timeline& timeline = trace.timeline();
    return std::pair(timeline.process.rank, timeline.ops.empty() ? 0 : timeline.ops.front().start);
  };
  std::sort(traces.begin(), traces.end(), [&](const Trace& a, const Trace& b) { return order(a) < order(b); });
  return traces;
}

// A job's folder may be on another disk.
void move_trace(const std::string& from, const std::string& to) {
  std::error_code failure;
  fs::rename(from, to, failure);
  if (failure) fs::copy_file(from, to);
}

SiteNames site_names(const Session& session) {
  return SiteNames([&](const std::string& path) { return session.locate(path); });
}

ProcessResult run_and_record(Session& session, ProcessSpec spec, const std::string& exchange, Recorder* launches) {
  experiment::OutputRecorder recorder(spec);
  if (session.options().extent.delay_s > 0) spec.environment.erase(trace::kFirstLaunchVariable);  // It goes unseen.
  const experiment::Hook hook(exchange);
  if (!session.options().is_repeat) hook.observe(spec);
  if (launches != nullptr) hook.note_triton(launches->triton_notes(), spec);
  ProcessResult result = session.run("timeline", spec, {exchange, recorder.folder(), hook.folder()});
  session.add_outputs(recorder.finish(result, session.last_view()), hook.first_steps());
  return result;
}

// Recording launches and reading tensors is none of the program's time.
Nanos longest_own_work_ns(const std::vector<Timeline>& timelines) {
  Nanos longest_ns = 0;
  for (const Timeline& timeline : timelines) {
    if (timeline.own_tracing)
      longest_ns = std::max(longest_ns, measure::TimeSet(timeline.own_tracing->hooked).duration());
  }
  return longest_ns;
}

TracedRun trace_with_cupti(Session& session, Recorder* recorder) {
  const CaptureOptions& options = session.options();
  // It lies in the result folder, which unlike /tmp is likely to be shared by a cluster's nodes and to allow running
  // code.
  const TemporaryFolder folder(session.path("."));
  set_up_tracer(folder.path());
  const Window window(folder.path(), options.extent.keep_running ? Holding::kNever : Holding::kAllowed);
  Watch watch(window, options, site_names(session), recorder);
  ProcessSpec spec = session.program_under({});
  inject(folder.path(), spec);
  if (!options.without_shapes && !options.is_trial) spec.environment[trace::kDescribeGraphsVariable] = "1";
  spec.echo = !options.is_repeat;
  spec.is_enough = [&] { return watch.is_enough(); };
  spec.before_ending = [&] {
    if (options.program.before_ending) options.program.before_ending();
    window.close(trace::Mode::kFinish);
  };
  if (options.extent.keep_running) {
    spec.lasting_log = session.path(kLastingLog);
    session.add_file(kLastingLog, store::ManifestFile::Role::kLog);
  }
  // The program's output would tear a progress line.
  (spec.echo ? print_message : show_progress)("Tracing the timeline");
  TracedRun run{options.extent.keep_running || options.without_results
                    ? session.run("timeline", spec, {folder.path()})
                    : run_and_record(session, spec, folder.path(), recorder)};
  session.note_ending("timeline", run.result);
  if (run.result.ending == ProcessResult::Ending::kLeftRunning) window.close(trace::Mode::kSleep);
  keep_traces(session, window, run);
  session.note_shapes(run.profile.timelines);
  if (recorder != nullptr) recorder->note_end(window);
  const Nanos held_ns = longest_own_work_ns(run.profile.timelines);
  run.result.wall_ns -= held_ns;
  if (spec.echo && 50 * held_ns > run.result.wall_ns) {  // Runs differ by 2% anyway.
    print_message(strf("hotwarp held the program for {} to copy its data. Only the program's own timers include that.",
                       format_duration(held_ns)));
  }
  if (run.result.succeeded() && !run.result.had_enough() && options.extent.delay_s == 0)
    session.manifest().wall.traced_ns = run.result.wall_ns;
  return run;
}

}  // namespace

void keep_traces(Session& session, const Window& window, TracedRun& run) {
  session.manifest().environment.provenance.tracer = Tracer::kCupti;
  std::vector<Trace> traces = read_traces(window, session.options().analysis.range);
  for (const Trace& trace : traces) {
    const bool has_events = !trace.timeline().calls.empty() || !trace.timeline().ops.empty();
    const auto launches = [&](const ApiCall& call) {
      return trace.timeline().role(call) == ApiRole::kLaunch || trace.timeline().role(call) == ApiRole::kGraphLaunch;
    };
    if (trace.timeline().ops.empty()) run.lost_launches += std::ranges::count_if(trace.timeline().calls, launches);
    run.started_cuda |= trace.profile.environment.tools.contains("cupti");
    if (!has_events && !trace.profile.notices.empty()) run.problem = trace.profile.notices.front().text;
  }
  // Launchers and data loaders leave traces too.
  std::erase_if(traces, [](const Trace& trace) { return trace.timeline().ops.empty(); });
  for (std::size_t i = 0; i < traces.size(); ++i) {
    const std::string name = strf("timeline{}{}", traces.size() > 1 ? strf("-{}", i) : "", trace::kExtension);
    move_trace(traces[i].path, session.path(name));
    SiteNames names = site_names(session);
    names.add(traces[i].timeline().sites);
    names.append_to(session.path(name));
    session.manifest().environment.tools.merge(framework_versions(traces[i].timeline().sites));
    session.add_file(name, store::ManifestFile::Role::kTimeline, traces[i].timeline().process.rank);
    run.profile.absorb(std::move(traces[i].profile));
  }
  if (!traces.empty() && !run.problem.empty())
    session.warn(NoticeKind::kProfilerProblem, "A process was not traced. " + run.problem);
}

TracedRun trace_program(Session& session, Recorder* recorder) {
  const std::string& choice = session.options().tracer;
  if (choice == "nsys") return trace_with_nsys(session);
  if (embedded_tracer().empty()) {
    if (choice.empty() && nvidia::find_nsys()) return trace_with_nsys(session);
    throw Error("this hotwarp was built without its tracer, because the CUDA headers were missing",
                "Build it again with CUDA_HOME set to a CUDA toolkit, or install Nsight Systems and use --tracer nsys.",
                ExitStatus::kChildFailed);
  }
  TracedRun run = trace_with_cupti(session, recorder);
  const bool tracer_failed = run.result.succeeded() && run.profile.timelines.empty() && !run.problem.empty();
  if (!tracer_failed || !choice.empty() || !nvidia::find_nsys()) return run;
  if (!may_repeat(session, NoticeKind::kMissingData, "Nsight Systems was not tried")) return run;
  print_message(run.problem + " Trying Nsight Systems instead.");
  return trace_again_with_nsys(session, std::move(run));
}

bool has_several_ranks(const std::vector<Timeline>& timelines) {
  std::set<std::int64_t> ranks;
  std::vector<Interval> lives;
  for (const Timeline& timeline : timelines) {
    if (timeline.process.rank) ranks.insert(*timeline.process.rank);
    lives.push_back({timeline.ops.front().start, timeline.ops.back().end});
  }
  std::sort(lives.begin(), lives.end(), [](Interval a, Interval b) { return a.start < b.start; });
  const auto overlap = [](Interval a, Interval b) { return b.start < a.end; };
  return ranks.size() > 1 || std::adjacent_find(lives.begin(), lives.end(), overlap) != lives.end();
}

TracedRun trace_job(Session& session, Recorder* recorder) {
  constexpr std::chrono::seconds kLongestAnswer{3};  // A dormant tracer looks five times a second.
  const Window window(session.options().job, Holding::kNever);
  Watch watch(window, session.options(), site_names(session), recorder);
  const auto asked = std::chrono::steady_clock::now() + std::chrono::duration<double>(session.options().extent.delay_s);
  const auto is_gone = [&] {
    return !window.is_being_traced() && std::chrono::steady_clock::now() - asked > kLongestAnswer;
  };
  while (!watch.is_enough() && !is_gone() && !take_interrupts()) wait_for_input_or_signal(-1, 20);
  window.close(trace::Mode::kSleep);
  if (recorder != nullptr) recorder->note_end(window);
  TracedRun run{{ProcessResult::Ending::kLeftRunning}};
  keep_traces(session, window, run);
  return run;
}

// CUDA is left alone. Only NVTX ranges are timed, at some tens of nanoseconds each, since they tell the tracer's cost
// far better than a whole process does, whose start-up varies by more than that cost.
void time_plain_run(Session& session, const TracedRun& traced) {
  constexpr Allowance kUntraced{10, 3};  // It does the same work as the first run, on a machine that may be busier.
  if (!may_repeat(session, NoticeKind::kTracingCost, "the tracer's cost is an estimate")) return;
  Pass pass(session, "the untraced run", kUntraced, traced.result);
  set_up_tracer(pass.folder());
  ProcessSpec spec = session.program_under({});
  const Window window(pass.folder(), Holding::kAllowed);
  window.order(trace::Mode::kTrace);
  if (!embedded_tracer().empty()) inject_for_ranges(pass.folder(), spec);
  experiment::OutputRecorder recorder(spec);
  const ProcessResult result = pass.run("untraced", "Timing a run without the tracer", spec);
  if (pass.is_over()) return;
  if (!result.succeeded()) {
    return session.warn(
        NoticeKind::kTracingCost,
        strf("The program {} when it was run without the tracer, so the tracer's cost is unknown. See {}.{}",
             result.describe(), session.folder() + "/untraced.log", experiment::in_place_hint(session.isolation())));
  }
  if (!session.outputs().runs.empty()) session.add_outputs(recorder.finish(result, session.last_view()));
  Profile plain;
  for (Trace& trace : read_traces(window, session.options().analysis.range)) plain.absorb(std::move(trace.profile));
  WallTimes& wall = session.manifest().wall;
  wall.plain_ns = {result.wall_ns};
  wall.traced_ns = traced.result.wall_ns;
  wall.tracing_ns_per_call = tracing_cost_in_ranges(traced.profile.timelines, plain.timelines);
  // The two wall times do not compare under nsys, which adds the writing of its report, nor with cudaProfilerStart,
  // which leaves calls out of the trace.
  const bool saw_all = session.manifest().environment.provenance.tracer == Tracer::kCupti &&
                       !traced.profile.environment.provenance.capture_range;
  if (!wall.tracing_ns_per_call && saw_all) {
    wall.tracing_ns_per_call = tracing_cost_in_process(traced.profile.timelines, *wall.traced_ns - result.wall_ns);
  }
  session.save();
}

}  // namespace hotwarp::capture
