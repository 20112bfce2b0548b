#include "experiment/try/run.hpp"

#include <algorithm>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "capture/timeline/timeline_pass.hpp"
#include "compare/pairing/steady_steps.hpp"

namespace hotwarp::experiment {
namespace {

// Another precision and a compiler together can replace every kernel. The step is then recognised by its number of
// matrix products, which stays within a factor of two.
bool multiply_as_often(const Analysis& a, const Analysis& b) {
  const auto products = [](const Analysis& run) {
    double count = 0;
    for (const NamedCost& type : run.code.math_types) count += static_cast<double>(type.launches);
    return ratio(count, run.steady_state->steps);
  };
  return std::max(products(a), products(b)) < 2 * std::min(products(a), products(b));
}

}  // namespace

Run run_variant(const RunPlan& plan, const TryOptions& options, const capture::Session& profiled,
                const Analysis& baseline) {
  const Variant& variant = plan.variant;
  const TemporaryFolder folder(profiled.path("."));
  const Hook hook(folder.path());
  capture::CaptureOptions capturing = profiled.options();
  capturing.is_repeat = capturing.without_shapes = true;
  capturing.build = plan.build;
  capturing.shared_folders = {hook.folder()};
  if (baseline.judged_steps() == nullptr || plan.is_for_results) {
    capturing.analysis.whole_run = true;
    capturing.extent.steps.reset();
  }
  // While the tracer detaches, workers would fill their queues, and the next steps would not wait for them.
  if (std::ranges::count(variant.switches, diagnose::Switch::Group::kWorkers, &diagnose::Switch::group) > 0)
    capturing.extent.detaching = capture::Extent::Detaching::kNever;

  Run run;
  std::string printed;
  ProcessSpec& program = capturing.program;
  variant.apply_to_program(options, program);
  ProcessSpec check{options.check, program.environment};
  hook.throw_switches(variant.hook_switches(), program);
  program.timeout_s = program.timeout_s.value_or(plan.timeout_s);
  if (!check.command.empty()) program.on_output = [&](std::string_view piece) { printed += piece; };
  capture::Session session(capturing, folder.path());
  const capture::TracedRun traced = capture::trace_program(session);
  run.result = traced.result;
  run.outputs = session.outputs().runs.front();
  for (const auto& [name, value] : variant.knobs) run.outputs.words.push_back(value);
  run.notes = hook.switch_notes();
  for (auto& [name, place] : run.notes.thrown) place.file = session.last_view().real_path(place.file);
  if (plan.is_for_results || !run.result.succeeded() || traced.profile.timelines.empty()) return run;
  run.analysis = session.analyze();
  if (!check.command.empty()) {
    check.input_file = folder.path() + "/printed";
    write_file_atomically(check.input_file, printed);
    run.check = run_process(session.last_view().enclose(check));
  }
  return run;
}

bool has_lost_its_trace(const Run& run, const Analysis& baseline) {
  return run.result.succeeded() &&
         (!run.analysis || (has_lost_data(run.analysis->notices) && !has_lost_data(baseline.notices)));
}

std::optional<double> comparable_ns(const Analysis& baseline, const Analysis& run) {
  if (baseline.judged_steps() == nullptr)
    return run.time.untraced_span_ns ? run.time.untraced_span_ns : run.time.span_ns;
  const SteadyState* steps = run.judged_steps();
  if (steps == nullptr) return std::nullopt;
  const double untraced_share = ratio(steps->untraced_median_ns.value_or(steps->median_ns), steps->median_ns);
  // The mean, since a step that now and then waits for data is no outlier.
  if (const auto pair = compare::pair_steady_steps(baseline, run))
    return untraced_share * static_cast<double>(pair->candidate.mean_ns) *
           ratio(baseline.steady_state->mean_ns, pair->baseline.mean_ns);
  return multiply_as_often(baseline, run) ? std::optional(untraced_share * static_cast<double>(steps->mean_ns))
                                          : std::nullopt;
}

double warm_up_cost_ns(const Analysis& run) {
  const SteadyState* steps = run.judged_steps();
  return steps == nullptr
             ? 0
             : static_cast<double>(steps->warm_up_ns) - static_cast<double>(steps->warm_up_steps * steps->mean_ns);
}

}  // namespace hotwarp::experiment
