#include "pipeline/process.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/parallel.hpp"
#include "base/statistics.hpp"
#include "diagnose/choosing/memory_findings.hpp"
#include "diagnose/program/trainers.hpp"
#include "measure/loops/frame_times.hpp"
#include "measure/loops/serving.hpp"
#include "measure/loops/steps.hpp"
#include "measure/sites/code.hpp"
#include "measure/sites/compiling.hpp"
#include "measure/totals.hpp"
#include "measure/views/events.hpp"
#include "measure/views/timeline_view.hpp"

namespace hotwarp::pipeline {

namespace {

void add_pictures(const View& timeline, const measure::StageTree& stages, const measure::Scope& scope,
                  const measure::FoundLoops& found, ProcessReport& report) {
  const std::optional<measure::FoundSteps>& steps = found.steps;
  if (scope.span.duration() == 0) return;
  report.view = measure::make_view(timeline, stages, scope, found);
  report.frames = measure::frame_times(timeline, stages, scope, report.stages);
  if (steps) report.frames.insert(report.frames.begin(), steps->chart);
}

void take_steady_diagnosis(ProcessReport steady, ProcessReport& report) {
  SteadyState& state = *report.steady_state;
  report.bound = steady.bound;
  report.diagnosis = std::move(steady.diagnosis);
  report.code = std::move(steady.code);
  // The span may end within the last step.
  const double steps_in_span = ratio(steady.time.span_ns.value_or(0), state.mean_ns);
  for (Finding& finding : report.diagnosis.findings) {
    if (finding.saving_ns) finding.saving_per_step_ns = ratio(finding.saving_ns->value, steps_in_span);
  }
  for (PlannedChange& change : report.diagnosis.plan)
    change.remaining_ns += report.time.span_ns.value_or(0) - steady.time.span_ns.value_or(0);
  if (const auto untraced_ns = steady.time.untraced_span_ns) {
    report.time.untraced_basis = steady.time.untraced_basis;
    report.time.untraced_span_ns = report.time.span_ns.value_or(0) - (steady.time.span_ns.value_or(0) - *untraced_ns);
    state.untraced_median_ns =
        to_nanos(static_cast<double>(state.median_ns) * ratio(*untraced_ns, steady.time.span_ns.value_or(0)));
  }
  steady.time.startup_ns.reset();
  state.tables = std::move(steady);
}

Notice first_step_notice(const std::string& awaited) {
  return {NoticeKind::kUnfinished,
          strf("The capture ended inside the first step or just after it, before {}. The findings are about the traced "
               "time, and not about a step. Trace for longer, or with --steps.",
               awaited)};
}

}  // namespace

void list_events(const Timeline& timeline, const AnalyzeOptions& options,
                 const std::function<void(const Event&)>& take) {
  const measure::Screened run = measure::screen(timeline, options.range);
  const measure::StageTree stages(run.view.timeline);
  measure::for_each_event(run.view.timeline, stages,
                          measure::find_loops(run, stages, {options.range, options.step_at, true}), take);
}

ProcessReport analyze_process(const Timeline& timeline, const AnalyzeOptions& options,
                              const diagnose::CounterIndex& counters, diagnose::Context context) {
  context.what_ifs = options.what_ifs;
  measure::Screened run = measure::screen(timeline, options.range);
  const auto sum = [&](const measure::ScopedView& view, const measure::StageTree& stages) {
    ProcessReport totals = measure::sum_timeline(view.timeline, view.scope, stages);
    for (KernelStats& kernel : totals.kernels) counters.attach(kernel);
    return totals;
  };
  const auto name_stages = [&](const measure::ScopedView& view, ProcessReport& totals) {
    if (!run.has_stages)
      totals.stages = measure::stages_from_calls(view.timeline, view.scope, measure::SiteIndex(view.timeline));
  };
  measure::StageTree stages(run.view.timeline);
  measure::FoundLoops found;
  ProcessReport report;
  run_together({[&] {
                  if (!options.whole_run)
                    found = measure::find_loops(run, stages, {options.range, options.step_at, options.keep_view});
                },
                [&] { report = sum(run.view, stages); }});
  std::optional<measure::FoundSteps>& steps = found.steps;
  if (!steps && !options.whole_run && options.range.empty()) {
    if (auto scope = measure::without_input_setup(run.view))
      run.view.scope = std::move(*scope), report = sum(run.view, stages);
  }
  report.loops = found.loops;
  report.was_searched_for_steps = !options.whole_run;
  if (options.keep_view) add_pictures(run.view.timeline, stages, run.view.scope, found, report);
  name_stages(run.view, report);
  const auto diagnose = [&](const measure::ScopedView& judged, const measure::ScopedView& squeezed,
                            ProcessReport& totals) {
    report.notices = run.damage.notices(run.view.scope, judged.scope, options.range);
    context.doubtful_idle_ns = std::max(context.doubtful_idle_ns, run.damage.doubtful_idle_ns(judged.scope));
    const auto& [events, scope] = squeezed;
    const measure::SiteIndex sites(events);
    measure::add_memory(timeline, sites, found.iteration_starts, totals.code);
    measure::add_compiling(events, sites, totals.code);
    diagnose::diagnose_timeline(events, scope, stages, sites, context, totals);
    if (options.kernel.empty()) diagnose::add_memory_findings(timeline, totals);
    diagnose::name_trainer_settings(sites, totals.diagnosis.findings);
    measure::add_code(events, scope, sites, gpu_facts(context.environment),
                      totals.time.untraced_span_ns.value_or(scope.span.duration()), totals.code);
  };
  if (steps) report.steady_state = std::move(steps->state);
  if (!steps || report.judged_steps() == nullptr) {
    diagnose(run.view, measure::squeezed(run.view), report);
    if (found.ends_in_first_step && !report.ran_out_of_memory())
      report.notices.push_back(first_step_notice(found.awaited));
    return report;
  }

  context.tracing.detached = steps->untraced;
  context.steps = report.steady_state->steps;
  const measure::ScopedView view = measure::view_of_steps(run.view, steps->host, steps->span);
  ProcessReport steady;
  std::optional<measure::ScopedView> squeezed;
  run_together({[&] {
                  stages = measure::StageTree(view.timeline);
                  steady = sum(view, stages);
                  name_stages(view, steady);
                },
                [&] { squeezed.emplace(measure::squeezed(view)); }});
  diagnose(view, squeezed.value(), steady);
  if (auto& serving = report.steady_state->serving)
    measure::add_weights(steady.code, context.environment, context.steps, *serving);
  take_steady_diagnosis(std::move(steady), report);
  return report;
}

}  // namespace hotwarp::pipeline
