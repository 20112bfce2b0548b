#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "compare/explain.hpp"
#include "compare/signs.hpp"
#include "model/api_role.hpp"
#include "result/saving.hpp"

namespace hotwarp::compare {
namespace {

// A part that moved by less than this share of the whole change is left to the tables.
constexpr double kLeastShare = 0.1;
constexpr std::size_t kMostExplainedKernels = 3;
// A count a step moves by less than this with the steps that happened to be steady.
constexpr double kLeastCountPct = 5;

std::string from_to(const Change& change, std::string_view unit) {
  return strf("{} to {}", format_value(change.baseline.value_or(0), unit),
              format_value(change.candidate.value_or(0), unit));
}

const KernelChange* find_kernel(const RunComparison& comparison, const std::string& baseline_name) {
  const auto found = std::find_if(comparison.kernels.begin(), comparison.kernels.end(),
                                  [&](const KernelChange& kernel) { return kernel.baseline_name == baseline_name; });
  return baseline_name.empty() || found == comparison.kernels.end() ? nullptr : &*found;
}

// What a run would save by curing a cause wherever it occurs.
double cost_of(const Analysis& run, Cause cause) {
  double ns = 0;
  for (const Finding& finding : run.diagnosis.findings) {
    if (finding.cause == cause && finding.saving_ns) ns += finding.saving_ns->value;
  }
  return ns;
}

// The finding of the slower run whose cost differs most between the two, of those whose own evidence moved.
const Finding* deciding_finding(const Pairing& runs, double delta_ns) {
  const Finding* best = nullptr;
  constexpr double kLeastExplained = 1.0 / 3;  // Of the change. A fix often gives twice what was predicted.
  constexpr double kNearlyAll = 0.9;           // Evidence that comes or goes whole speaks for itself.
  double best_merit = 0;
  for (const Finding& finding : (delta_ns > 0 ? runs.candidate : runs.baseline).diagnosis.findings) {
    const Change cost =
        runs.per_step<double>(cost_of(runs.baseline, finding.cause), cost_of(runs.candidate, finding.cause));
    const double share = cost.delta().value_or(0) / delta_ns;

    const Change sign = sign_in_run(runs, finding.cause);
    const double moved = ratio(sign.size(), std::max(sign.baseline, sign.candidate).value_or(0)), merit = share * moved;
    if (share <= (moved > kNearlyAll ? kLeastShare : kLeastExplained) ||
        !has_moved_in_run(runs, finding.cause, delta_ns > 0))
      continue;
    if (best != nullptr && merit <= best_merit) continue;
    best = &finding;
    best_merit = merit;
  }
  return best;
}

void explain_kernels(RunComparison& comparison, double least_ns) {
  using Match = KernelChange::Match;
  for (std::size_t index = 0; index < std::min(comparison.kernels.size(), kMostExplainedKernels); ++index) {
    const KernelChange& kernel = comparison.kernels[index];
    if (kernel.time_ns.size() < least_ns) break;
    if (kernel.match == Match::kAppeared || kernel.match == Match::kVanished) {
      comparison.explanations.push_back(
          strf("`{}` {} ({}).", kernel.short_name, to_string(kernel.match), format_duration(kernel.time_ns.size())));
    } else if (!kernel.explanation.empty()) {
      const std::string what = kernel.launches.size() == 0 ? "is " + describe_speed(kernel.time_ns)
                                                           : "went from " + from_to(kernel.time_ns, "ns");
      comparison.explanations.push_back(strf("`{}` {}: {}", kernel.short_name, what, kernel.explanation));
    }
  }
}

void explain_graphs(RunComparison& comparison, double least_ns) {
  const Change time = comparison.total_ns(TotalChange::Part::kGraphs);
  if (std::abs(time.candidate.value_or(0) - time.baseline.value_or(0)) < least_ns) return;
  comparison.explanations.push_back(strf("Graphs, whose kernels were not traced one by one: {}.", from_to(time, "ns")));
}

// A count that doubled or halved tells of a change in how data moves, even where the time hardly did.
void explain_transfers(RunComparison& comparison, double least_ns) {
  for (const TotalChange& transfer : comparison.transfers) {
    const double before = transfer.count.baseline.value_or(0), after = transfer.count.candidate.value_or(0);
    const bool was_regrouped = std::max(before, after) >= 2 * std::min(before, after) &&
                               std::max(transfer.time_ns.baseline, transfer.time_ns.candidate) >= least_ns;
    if (!was_regrouped && transfer.time_ns.size() < least_ns) continue;
    comparison.explanations.push_back(strf("Transfers, {}: count {}, time {}.", transfer.name,
                                           from_to(transfer.count, ""), from_to(transfer.time_ns, "ns")));
  }
}

// A call that waits only mirrors the work that it waits for, so its time explains nothing; its count may.
void explain_calls(RunComparison& comparison, double least_ns) {
  const Steps steps = comparison.per_step.value_or(Steps{});
  for (const TotalChange& call : comparison.api_calls) {
    // A call that comes every few steps falls once more or less into the steps that were traced.
    if (call.count.size() * std::min(steps.baseline, steps.candidate) < 1) continue;
    if (comparison.basis == TimeBasis::kTimeline && api_role(call.name) == ApiRole::kStartUp)
      continue;  // Not in the span.
    if (std::abs(call.count.delta_pct().value_or(100)) < kLeastCountPct ||
        std::max(call.time_ns.baseline, call.time_ns.candidate) < least_ns)
      continue;
    comparison.explanations.push_back(
        strf("`{}`: {} calls, {}.", call.name, from_to(call.count, ""), from_to(call.time_ns, "ns")));
  }
}

// The innermost stage that accounts for most of the change.
void explain_stages(RunComparison& comparison, double delta_ns) {
  const StageChange* best = nullptr;
  for (const StageChange& stage : comparison.stages) {
    const bool is_deeper = best == nullptr || stage.path_names.size() > best->path_names.size();
    if (is_deeper && stage.time_ns.delta().value_or(0) / delta_ns > 0.5) best = &stage;
  }
  const auto is_outermost = [](const StageChange& stage) { return stage.path_names.size() == 1; };
  const auto& stages = comparison.stages;
  if (best == nullptr || (is_outermost(*best) && std::count_if(stages.begin(), stages.end(), is_outermost) == 1))
    return;
  comparison.explanations.push_back(
      strf("Most of the change is in {}: {}.", join(best->path_names, " > "), from_to(best->time_ns, "ns")));
}

// What else takes the candidate's time, longest first. A timeline's table of calls includes start-up, unlike its span.
std::vector<std::string> other_costs(const RunComparison& comparison, double least_ns) {
  const bool by_calls = comparison.basis == TimeBasis::kApiTotal;
  std::vector<TotalChange> rows = by_calls ? comparison.api_calls : comparison.totals;
  std::erase_if(rows, [&](const TotalChange& row) {
    const bool is_cost = by_calls ? !is_sync(api_role(row.name))
                                  : row.part == TotalChange::Part::kTransfers || row.part == TotalChange::Part::kIdle;
    return !is_cost || row.time_ns.candidate < least_ns;
  });
  std::stable_sort(rows.begin(), rows.end(),
                   [](auto& a, auto& b) { return a.time_ns.candidate > b.time_ns.candidate; });
  std::vector<std::string> costs;
  costs.reserve(rows.size());
  for (const TotalChange& row : rows)
    costs.push_back(strf("{} {}",
                         by_calls                               ? "`" + row.name + "`"
                         : row.part == TotalChange::Part::kIdle ? "GPU idle time"
                                                                : row.name,
                         format_value(row.time_ns.candidate, "ns")));
  return costs;
}

// Says so where the kernels' gain is far more than the run's, and what takes the rest of the time.
void explain_reach(RunComparison& comparison, const Judgement& run, double threshold_pct) {
  Change kernels = comparison.total_ns(TotalChange::Part::kGraphs);
  for (const KernelChange& kernel : comparison.kernels) {
    kernels = {kernels.baseline.value_or(0) + kernel.time_ns.baseline.value_or(0),
               kernels.candidate.value_or(0) + kernel.time_ns.candidate.value_or(0)};
  }
  const double kernels_left = 100 + kernels.delta_pct().value_or(0), run_left = 100 + run.value.delta_pct().value_or(0);
  const bool is_lost = run.verdict != Verdict::kImproved || run_left > 2 * kernels_left;
  if (kernels_left <= 0 || kernels_left > 100 - threshold_pct || !is_lost) return;
  std::string text = strf("The kernels are {}, but the whole run is {}{}.", describe_speed(kernels),
                          describe_speed(run.value), run.verdict == Verdict::kImproved ? "" : ", so this is no win");
  const std::vector<std::string> rest = other_costs(comparison, kLeastShare * run.value.candidate.value_or(0));
  if (!rest.empty()) {
    text += strf(" Kernels now take {} of {}, beside {}.", format_value(kernels.candidate, "ns"),
                 format_value(run.value.candidate, "ns"), join(rest, ", "));
  }
  comparison.explanations.push_back(std::move(text));
}

// One cause can have several cures, as when both attention and the optimiser are unfused. Old summaries name none.
bool has_same_advice(const Analysis& run, const Finding& finding) {
  return std::ranges::any_of(run.diagnosis.findings, [&](const Finding& other) {
    const bool is_unnamed = other.fix.name.empty() || finding.fix.name.empty();
    return other.cause == finding.cause && (is_unnamed || other.fix.name == finding.fix.name);
  });
}

// A finding also goes when its kernel gets faster for another reason, or when a side has no counters.
bool is_cured(const Pairing& runs, const Finding& finding) {
  return std::ranges::any_of(runs.kernels, [&](const KernelPair& pair) {
    return pair.baseline != nullptr && pair.baseline->name == finding.kernel &&
           (pair.candidate == nullptr || has_moved_in_kernel(finding, *pair.baseline, *pair.candidate));
  });
}

void add_predictions(const Pairing& runs, RunComparison& comparison, const Change& run) {
  for (const Finding& finding : runs.baseline.diagnosis.findings) {
    if (!finding.saving_ns) continue;
    const bool is_of_run = !finding.cause.is_in_kernel() || sign_in_run(runs, finding.cause).baseline > 0;
    const KernelChange* kernel = is_of_run ? nullptr : find_kernel(comparison, finding.kernel);
    if (runs.options.kernels_only && kernel == nullptr) continue;
    const auto delta_ns = (kernel != nullptr ? kernel->time_ns : run).delta();
    const bool remains = kernel != nullptr ? has_finding(runs.candidate, finding.cause, kernel->name)
                                           : has_same_advice(runs.candidate, finding);
    const bool has_moved = kernel != nullptr ? kernel->cause == finding.cause || (!remains && is_cured(runs, finding))
                                             : is_of_run && has_moved_in_run(runs, finding.cause, false);
    // The run's gain is without the tracer's cost where both sides know that, so the prediction must be too.
    const bool is_untraced = kernel == nullptr && runs.candidate.time.untraced_span_ns;
    const double scale =
        (is_untraced ? untraced_ns(runs.baseline.time, 1) : 1) / (runs.steps ? runs.steps->baseline : 1);
    comparison.predictions.push_back({finding.cause, finding.kernel, finding.title, *finding.saving_ns * scale,
                                      delta_ns ? std::optional(-*delta_ns) : std::nullopt, kernel != nullptr,
                                      !remains && has_moved && delta_ns < 0, remains && has_moved && delta_ns < 0});
  }
}

}  // namespace

void explain_run(const Pairing& runs, RunComparison& comparison) {
  if (!comparison.end_to_end) return;
  const Judgement run = *comparison.end_to_end;
  const double delta_ns = run.value.delta().value_or(0), threshold_pct = runs.options.threshold_pct();
  const bool has_changed = run.verdict == Verdict::kImproved || run.verdict == Verdict::kRegressed;
  const double least_ns = has_changed ? kLeastShare * std::abs(delta_ns)
                                      : std::max(threshold_pct, 1.0) / 100 * run.value.baseline.value_or(0);
  explain_kernels(comparison, least_ns);
  explain_graphs(comparison, least_ns);
  explain_transfers(comparison, least_ns);
  explain_calls(comparison, least_ns);
  if (has_changed) {
    const Finding* finding = runs.options.kernels_only ? nullptr : deciding_finding(runs, delta_ns);
    if (!comparison.kernels.empty() && comparison.kernels.front().time_ns.delta().value_or(0) / delta_ns > 0.5) {
      comparison.cause = comparison.kernels.front().cause;
    }
    if (!comparison.cause && finding != nullptr) {
      const Analysis& faster = delta_ns > 0 ? runs.baseline : runs.candidate;
      comparison.cause = finding->cause;
      comparison.explanations.insert(comparison.explanations.begin(),
                                     describe_cause(*finding, delta_ns > 0, has_finding(faster, finding->cause, "")));
    }
    explain_stages(comparison, delta_ns);
  }
  if (runs.basis != TimeBasis::kKernelSum) explain_reach(comparison, run, threshold_pct);
  add_predictions(runs, comparison, run.value);
}

}  // namespace hotwarp::compare
