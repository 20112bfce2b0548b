#include "pipeline/analyze.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "diagnose/choosing/diagnose.hpp"
#include "measure/damage.hpp"
#include "measure/loops/loop.hpp"
#include "measure/loops/steps.hpp"
#include "measure/ranks/job.hpp"
#include "measure/views/without_timeline.hpp"
#include "nvidia/disassembler.hpp"
#include "pipeline/caveats.hpp"
#include "pipeline/locate_kernels.hpp"
#include "pipeline/merge_check.hpp"
#include "pipeline/next_commands.hpp"
#include "pipeline/selection.hpp"
#include "pipeline/trace_reducer.hpp"
#include "pipeline/trying.hpp"

namespace hotwarp::pipeline {

namespace {

ProcessReport analyze_totals(const Profile& profile, const diagnose::CounterIndex& counters,
                             const AnalyzeOptions& options) {
  if (!options.range.empty()) check_range_exists(profile, options.range);
  ProcessReport totals = measure::sum_without_timeline(profile, options.range);
  for (KernelStats& kernel : totals.kernels) counters.attach(kernel);
  totals.notices = measure::check_totals(totals);
  const Nanos doubtful_idle_ns = totals.notices.empty() ? 0 : kLatestTime;
  diagnose::diagnose_totals({profile.environment, options.min_share_pct, options.kernel, {}, doubtful_idle_ns}, totals);
  if (profile.timers && !options.whole_run)
    measure::add_timed_frames(measure::frame_totals(*profile.timers, options.range), totals);
  for (Finding& finding : totals.diagnosis.findings) {
    if (totals.steady_state && finding.saving_pct)
      finding.saving_per_step_ns = *finding.saving_pct / 100 * static_cast<double>(totals.steady_state->mean_ns);
  }
  return totals;
}

// A tracer starts with CUDA, so an interpreter's start and its imports show only in the time of the whole process.
void add_time_outside_the_trace(Analysis& analysis) {
  const TimeBreakdown& time = analysis.time;
  if (!analysis.wall.traced_ns || !analysis.range.empty() || analysis.provenance().tracer != Tracer::kCupti ||
      analysis.provenance().capture_range)
    return;
  const Nanos outside_ns =
      *analysis.wall.traced_ns - time.span_ns.value_or(0) - time.startup_ns.value_or(0) - time.paused_ns.value_or(0);
  std::vector<OneTimeCost>& costs = analysis.steady_state->one_time;
  if (outside_ns > 0) costs.insert(costs.begin(), {CostKind::kImport, outside_ns});
}

void check_step_exists(const Analysis& analysis) {
  const auto& state = analysis.steady_state;
  if (analysis.step_at.empty() || (state && (state->is_chosen || state->name == analysis.step_at))) return;
  std::vector<std::string> known;
  for (const LoopStats& loop : analysis.loops) {
    if (!loop.name.empty() && loop.steps > 0) known.push_back(loop_label(loop));
  }
  throw Error(strf("no loop that launches work was found at {}", analysis.step_at),
              known.empty() ? "--step-at needs the stacks of `hotwarp profile`, or the name of a range that repeats."
                            : strf("The loops are {}.", join(known, ", ")));
}

void disassemble_listings(Analysis& analysis) {
  std::vector<KernelStats>& kernels =
      analysis.judged_steps() != nullptr ? analysis.steady_state->tables.kernels : analysis.kernels;
  for_each_in_order(std::min(kernels.size(), Listing::kShownKernels), [&](std::size_t at) -> InOrder {
    if (!kernels[at].listing) return [] {};
    const auto listing = std::make_shared<Listing>(*kernels[at].listing);
    const auto texts = nvidia::disassemble(listing->architecture, listing->code);
    for (Listing::Operation& one : listing->operations) {
      if (texts.contains(one.offset)) one.text = texts.at(one.offset);
    }
    return [&kernels, at, listing] { kernels[at].listing = listing; };
  });
}

Analysis assemble(TraceReducer reducer, const AnalyzeOptions& options) {
  Profile& profile = reducer.profile();
  MergeCheck merge_check(reducer.choices(), profile.notices);
  measure::Job job;
  const auto add = [&](ProcessReport process, const std::string& file) {
    if (process.loops.empty()) measure::add_loops_from_totals(process, process.loops);
    job.add(std::move(process), file);
  };
  reducer.for_each_trace([&](store::ReducedTrace trace) {
    merge_check.check_choices(trace);
    for (ProcessReport& process : trace.processes) {
      if (merge_check.is_new(trace, process)) add(std::move(process), trace.file);
    }
  });
  const diagnose::CounterIndex& counters = reducer.counters();
  if (job.empty()) add(analyze_totals(profile, counters, options), "");

  Analysis analysis = std::move(job).finish(options.min_share_pct);
  analysis.inputs = profile.inputs;
  analysis.environment = profile.environment;
  analysis.range = merge_check.range();
  analysis.step_at = options.step_at;
  analysis.is_whole_run = options.whole_run;
  check_step_exists(analysis);
  analysis.sanitizer = profile.sanitizer;
  analysis.wall = profile.wall;
  analysis.printed = profile.printed;
  analysis.timers = profile.timers;
  analysis.notices.insert(analysis.notices.begin(), profile.notices.begin(), profile.notices.end());
  for (KernelStats& kernel : analysis.kernels) counters.attach(kernel);
  if (analysis.steady_state) {
    for (KernelStats& kernel : analysis.steady_state->tables.kernels) counters.attach(kernel);
    add_time_outside_the_trace(analysis);
  }
  if (!options.kernel.empty()) keep_matching_kernels(options.kernel, analysis);
  locate_kernels(options.source_folder, analysis);
  if (options.keep_view) disassemble_listings(analysis);
  add_caveats(profile, counters, analysis);
  add_next_commands(analysis);
  return analysis;
}

}  // namespace

Analysis analyze(const std::vector<std::string>& paths, const import::ImportOptions& reading,
                 const AnalyzeOptions& options) {
  Analysis analysis = assemble(TraceReducer(paths, reading, options), options);
  add_trials(paths, analysis);
  return analysis;
}

Analysis analyze(Profile profile, const AnalyzeOptions& options) {
  return assemble(TraceReducer(std::move(profile), options), options);
}

}  // namespace hotwarp::pipeline
