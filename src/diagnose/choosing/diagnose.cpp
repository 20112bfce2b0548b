#include "diagnose/choosing/diagnose.hpp"

#include <algorithm>
#include <iterator>
#include <map>

#include "base/parallel.hpp"
#include "base/pattern.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/choosing/choose.hpp"
#include "diagnose/choosing/kernel_opportunities.hpp"
#include "diagnose/choosing/one_cause.hpp"
#include "diagnose/choosing/small_problem.hpp"
#include "diagnose/program/rules.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::diagnose {
namespace {

std::vector<const KernelStats*> kernels_of(const View& timeline, const ProcessReport& report) {
  std::map<std::string_view, const KernelStats*> by_name, by_spelling;
  for (const KernelStats& kernel : report.kernels) by_name[kernel.name] = &kernel;
  std::vector<const KernelStats*> kernels;
  for (const KernelLaunch& launch : timeline.kernels) {
    const auto [entry, is_new] =
        by_spelling.try_emplace(launch.mangled_name.empty() ? launch.full_name : launch.mangled_name);
    if (const auto named = is_new ? by_name.find(kernel_name(launch)) : by_name.end(); named != by_name.end())
      entry->second = named->second;
    kernels.push_back(entry->second);
  }
  return kernels;
}

Opportunities find_in_timeline(const Program& program) {
  const auto& rules = Listed<ProgramRule>::all();
  std::vector<Opportunities> by_rule(rules.size());
  Opportunities found;
  for_each_in_order(rules.size(), [&](std::size_t at) -> InOrder {
    rules[at].in_timeline(program, by_rule[at]);
    return [&, at] { std::move(by_rule[at].begin(), by_rule[at].end(), std::back_inserter(found)); };
  });
  return found;
}

Edit shortening(const Program& program, const Opportunity& opportunity) {
  const std::vector<const KernelStats*>& kernels = opportunity.shortens;
  double whole_ns = 0;
  for (const KernelStats* kernel : kernels) whole_ns += static_cast<double>(kernel->time.total_ns);
  const auto kept = static_cast<float>(std::max(0.0, 1 - ratio(opportunity.removed_ns.value, whole_ns)));
  const auto on_device = [&program, &kernels, kept](Index /*index*/, DeviceNode& step) {
    if (std::count(kernels.begin(), kernels.end(), program.kernel(step)) > 0) step.duration_ns *= kept;
  };
  return {{}, on_device};
}

Outcome with_scaled_kernels(const Program& program, const KernelScales& scales) {
  const Edit scaling{{}, [&](Index /*index*/, DeviceNode& step) {
                       const KernelStats* kernel = program.kernel(step);
                       if (kernel != nullptr && scales.contains(kernel->name))
                         step.duration_ns *= static_cast<float>(scales.at(kernel->name));
                     }};
  return program.schedule.replay({&scaling});
}

void add_launching_lines(const Program& program, Opportunity& opportunity) {
  if (opportunity.shortens.empty() || program.sites.empty()) return;
  Sightings launches(program);
  for (const DeviceNode& step : program.schedule.device) {
    if (std::ranges::count(opportunity.shortens, program.kernel(step)) > 0) launches.add(step);
  }
  launches.locate(opportunity.finding);
}

void note_saturated_bus(const ProcessReport& report, std::vector<SetAside>& sound) {
  if (report.bound != RunBound::kTransfer || report.transfers.front().kind.memory != MemoryKind::kPinned) return;
  const TransferTotal& copies = report.transfers.front();
  if (ratio(copies.bytes.value_or(0), copies.time.count) < calibration::kSmallCopyBytes) return;
  sound.push_back({"", std::nullopt,
                   strf("pinned copies run at {}/s, so only moving less data will shorten them",
                        format_bytes(copies.bytes_per_s().value_or(0)))});
}

// When time is plainly lost and no rule can say why, that is the answer.
void admit_unexplained_idling(const Baseline& baseline, ProcessReport& report) {
  const auto idle_ns = static_cast<double>(report.time.idle_ns.value_or(0));
  std::vector<Finding>& findings = report.diagnosis.findings;
  const auto is_about_program = [](const Finding& finding) { return finding.kernel.empty(); };
  if (2 * (idle_ns - baseline.doubtful_idle_ns) <= baseline.span_ns ||
      std::any_of(findings.begin(), findings.end(), is_about_program))
    return;
  const auto unpriced =
      std::find_if(findings.begin(), findings.end(), [](const Finding& one) { return !one.saving_ns; });
  findings.insert(
      unpriced,
      {{.basis = Basis::kHypothesis,
        .title = "The GPU is idle for most of the run, and the trace does not show why",
        .summary = strf(
            "it is idle for {} ({}){}", format_duration(idle_ns), format_percent(100 * idle_ns / baseline.span_ns),
            report.time.api_ns ? ", and the host is in CUDA calls for " + format_duration(*report.time.api_ns) : ""),
        .evidence = {{"GPU idle", idle_ns, "ns"}},
        .action =
            "Find what the host does meanwhile, with a CPU profiler, or trace its calls too with `hotwarp profile`.",
        .why = "No faster kernel can help while the GPU has nothing to do.",
        .risks = "The host may be waiting for input, or doing work that has to be done."}});
}

void finish(Opportunities& found, const Forecast& forecast, Baseline baseline, const Context& context,
            std::vector<SetAside> sound, ProcessReport& report) {
  if (!context.kernel.empty()) {
    const Pattern pattern(context.kernel);
    const auto is_left_out = [&](const std::string& name) {
      return std::none_of(report.kernels.begin(), report.kernels.end(),
                          [&](const KernelStats& kernel) { return kernel.name == name && kernel.matches(pattern); });
    };
    std::erase_if(found, [&](const Opportunity& one) { return is_left_out(one.finding.kernel); });
    std::erase_if(sound, [&](const SetAside& one) { return is_left_out(one.kernel); });
  }
  baseline.doubtful_idle_ns = std::min(static_cast<double>(context.doubtful_idle_ns), baseline.span_ns);
  join_alike(found, context.min_share_pct / 100 * baseline.span_ns);
  report.diagnosis = choose_findings(found, forecast, baseline, context.min_share_pct);
  if (context.kernel.empty()) {
    if (auto small = find_small_problem(report, context.environment)) report.diagnosis.findings.push_back(*small);
    admit_unexplained_idling(baseline, report);
  }
  for (const Opportunity& one : found) {
    const auto is_it = [&](const Finding& finding) { return finding.fix == one.finding.fix; };
    if (std::ranges::any_of(report.diagnosis.findings, is_it))
      std::erase_if(sound, [&](const SetAside& kernel) { return one.replaces.contains(kernel.kernel); });
  }
  std::vector<SetAside>& set_aside = report.diagnosis.set_aside;
  set_aside.insert(set_aside.end(), sound.begin(), sound.end());
  // What the user would most expect to hear about comes first: their own kernels, longest first.
  std::map<std::string_view, std::pair<int, Nanos>> ranks{{"", {1, 0}}};
  for (const KernelStats& kernel : report.kernels)
    ranks[kernel.name] = {kernel.library.empty() ? 0 : 2, -kernel.time.total_ns};
  std::stable_sort(set_aside.begin(), set_aside.end(),
                   [&](auto& a, auto& b) { return ranks.at(a.kernel) < ranks.at(b.kernel); });
}

}  // namespace

void diagnose_timeline(const View& timeline, const measure::Scope& scope, const measure::StageTree& stages,
                       const measure::SiteIndex& sites, const Context& context, ProcessReport& report) {
  if (timeline.ops.empty() || scope.span.duration() == 0) return;
  const Run run(report, context.environment);
  const Untraced untraced = without_tracer(timeline, scope, run.caller, context.tracing);
  const Schedule& schedule = untraced.schedule;
  const measure::OperatorUses operators(timeline, sites);
  const Program program{run, timeline, stages, sites, operators, schedule, kernels_of(timeline, report), context.steps};
  const Outcome now = untraced.outcome;
  // The bound is that of the time that is shown, which without a basis includes the tracer's cost.
  const bool idles = !untraced.basis && report.time.idle_ns > report.time.gpu_busy_ns;
  report.bound = idles ? now.bound_when_idle : now.bound;
  report.time.untraced_basis = untraced.basis;
  if (untraced.basis) report.time.untraced_span_ns = untraced.span_ns;
  const auto span_ns = static_cast<double>(scope.span.duration());

  Opportunities found = find_in_timeline(program);
  std::vector<SetAside> sound;
  find_in_kernels(report, context.environment, context.min_share_pct / 100 * span_ns, found, sound);
  note_saturated_bus(report, sound);
  for (Opportunity& one : found) add_launching_lines(program, one);
  const auto forecast = [&](const std::vector<const Opportunity*>& made) {
    std::vector<Edit> shortenings;
    shortenings.reserve(made.size());
    std::vector<const Edit*> changes;
    changes.reserve(made.size());
    for (const Opportunity* one : made)
      changes.push_back(one->shortens.empty() ? &one->change : &shortenings.emplace_back(shortening(program, *one)));
    return schedule.replay(changes);
  };
  Nanos idle_ns = 0;
  for (const DeviceTime& device : report.time.devices) idle_ns = std::max(idle_ns, device.idle_ns);
  finish(found, forecast, {now, span_ns, static_cast<double>(idle_ns), 0, report.time.untraced_span_ns.has_value()},
         context, std::move(sound), report);
  for (const KernelScales& scales : context.what_ifs)
    report.diagnosis.what_if_shares.push_back(ratio(with_scaled_kernels(program, scales).run_ns, now.run_ns));
}

void diagnose_totals(const Context& context, ProcessReport& report) {
  // Kernels that nothing waited for can outlast the calls.
  const auto span_ns = static_cast<double>(std::max(report.time.span_ns, report.time.kernel_ns).value_or(0));
  if (span_ns <= 0) return;
  const Run run(report, context.environment);
  report.bound = run.bound();
  Opportunities found;
  for (const ProgramRule& rule : Listed<ProgramRule>::all()) {
    if (rule.in_totals != nullptr) rule.in_totals(run, found);
  }
  std::vector<SetAside> sound;
  find_in_kernels(report, context.environment, context.min_share_pct / 100 * span_ns, found, sound);
  const auto forecast = [&](const std::vector<const Opportunity*>& made) {
    double left_ns = span_ns;
    for (const Opportunity* one : made) left_ns -= std::min(left_ns, one->removed_ns.value);
    return Outcome{left_ns};
  };
  finish(found, forecast, {{span_ns, report.bound}, span_ns, span_ns}, context, std::move(sound), report);
}

}  // namespace hotwarp::diagnose
