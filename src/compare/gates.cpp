#include "compare/gates.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "compare/printed_units.hpp"
#include "compare/signs.hpp"
#include "compare/stage_gate.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::compare {
namespace {

using Subject = Judgement::Subject;

[[noreturn]] void fail_unknown(std::string_view kind, const std::string& name, std::vector<std::string> known) {
  std::sort(known.begin(), known.end());
  known.erase(std::unique(known.begin(), known.end()), known.end());
  const std::string cause = strf("the gate names the {} '{}', which neither run has", kind, name);
  if (known.empty()) throw Error(cause, strf("These runs record no {}s.", kind));
  const auto close = nearest(name, known, 3);
  throw Error(cause, close.empty() ? strf("They have {}.", elide(join(known, ", "), 300))
                                   : strf("Did you mean {}?", join(close, " or ")));
}

void add(Change& sum, const Change& part) {
  if (part.baseline) sum.baseline = sum.baseline.value_or(0) + *part.baseline;
  if (part.candidate) sum.candidate = sum.candidate.value_or(0) + *part.candidate;
}

Judgement judge_kernels(const std::string& expression, const Pairing& runs, const RunComparison& comparison) {
  const Pattern pattern(expression);
  Change sum;
  std::vector<std::string> known;
  for (const KernelChange& kernel : comparison.kernels) {
    known.push_back(kernel.short_name);
    if (is_meant_by(pattern, kernel.name) ||
        (!kernel.baseline_name.empty() && is_meant_by(pattern, kernel.baseline_name))) {
      add(sum, kernel.time_ns);
    }
  }
  if (!sum.baseline && !sum.candidate) fail_unknown("kernel", expression, known);
  return judge_change({Subject::kKernel, expression}, sum, runs);
}

Judgement judge_stages(const std::string& name, const Pairing& runs, const RunComparison& comparison) {
  const std::string sampled = stage_metric_name(name);
  if (runs.baseline.printed.contains(sampled) && runs.candidate.printed.contains(sampled)) {
    return judge_samples({Subject::kStage, name + " per frame"}, runs.baseline.printed.at(sampled).values,
                         runs.candidate.printed.at(sampled).values, runs);
  }
  Change sum;
  std::vector<std::string> known;
  for (const StageChange& stage : comparison.stages) {
    const StagePath& path = stage.path_names;
    known.push_back(path.back());
    if (names_stage(name, path)) add(sum, stage.time_ns);
  }
  if (!sum.baseline && !sum.candidate) fail_unknown("stage", name, known);
  return judge_change({Subject::kStage, name}, sum, runs);
}

std::optional<Judgement> judge_printed(const MetricGate& gate, const Pairing& runs) {
  const auto find_in = [&](const Analysis& run) {
    const auto found = run.printed.find(gate.name);
    return found == run.printed.end() ? PrintedMetric{} : found->second;
  };
  const PrintedMetric before = find_in(runs.baseline), after = find_in(runs.candidate);
  if (before.values.empty() && after.values.empty()) return std::nullopt;
  const std::string unit = before.values.empty() ? after.unit : before.unit;
  return judge_samples(
      {.subject = Subject::kMetric, .name = gate.name, .unit = unit, .higher_is_better = gate.higher_is_better(unit)},
      before.values, values_in(unit, after).value_or(std::vector<double>()), runs);
}

// A hardware counter is judged for each kernel that the gate names, or else for every kernel that has it.
std::vector<Judgement> judge_metric(const MetricGate& gate, const Pairing& runs, const RunComparison& comparison) {
  if (const auto printed = judge_printed(gate, runs)) return {*printed};
  std::vector<Judgement> judgements;
  std::vector<std::string> known;
  for (const auto& [name, metric] : runs.baseline.printed) known.push_back(name);
  for (const KernelChange& kernel : comparison.kernels) {
    const std::vector<std::string>& chosen = runs.options.gate_kernels;
    const auto names_it = [&](const std::string& expression) { return is_meant_by(Pattern(expression), kernel.name); };
    if (kernel.time_ns.absent_is_zero || (!chosen.empty() && std::none_of(chosen.begin(), chosen.end(), names_it)))
      continue;
    for (const MetricChange& metric : kernel.metrics) {
      known.push_back(metric.name);
      if (metric.name != gate.name) continue;
      judgements.push_back(judge_change({.subject = Subject::kMetric,
                                         .name = strf("{} of {}", gate.name, kernel.short_name),
                                         .unit = metric.unit,
                                         .higher_is_better = gate.higher_is_better(metric.unit)},
                                        metric.value, runs));
    }
  }
  if (judgements.empty()) fail_unknown("metric", gate.name, known);
  return judgements;
}

// Counts have no noise, so one more is a regression.
Judgement judge_count(const std::string& name, const Pairing& runs) {
  const auto figure =
      std::find_if(kStepCounts.begin(), kStepCounts.end(), [&](auto& row) { return row.first == name; })->second;
  const auto of = [&](const std::optional<StepCounts>& counts) {
    return counts ? std::optional((*counts).*figure) : std::nullopt;
  };
  const Change value = runs.steady ? Change{of(runs.steady->baseline.counts), of(runs.steady->candidate.counts)}
                                   : runs.per_step(of(counts_in(runs.baseline)), of(counts_in(runs.candidate)));
  Judgement count{Subject::kCount, name, figure == &StepCounts::copied_bytes ? "byte" : "", value};
  if (const auto more = value.delta())
    count.verdict = *more > 0 ? Verdict::kRegressed : *more < 0 ? Verdict::kImproved : Verdict::kUnchanged;
  return count;
}

}  // namespace

MetricGate::MetricGate(std::string_view text) {
  if (text.ends_with(":higher") || text.ends_with(":lower")) {
    said_higher = text.ends_with(":higher");
    text = text.substr(0, text.rfind(':'));
  }
  name = text;
}

bool MetricGate::higher_is_better(std::string_view unit) const {
  if (said_higher) return *said_higher;
  static const Pattern kRate(R"((?i)/s(ec(ond)?)?\b|per.s(ec(ond)?)?\b|flops|\bfps\b|throughput|bandwidth|speedup)");
  static const Pattern kTimeUnit(R"((?i)^([nuµm]?s|(nano|micro|milli)?sec(ond)?s?)\b)");
  static const Pattern kCost(R"((?i)time|duration|latency|elapsed)");
  static const Pattern kSimulatedTime(R"((?i)(^|[^a-z])[fpnuµm]s ?(/|per ) ?(day|h(ou)?r?)\b)");
  if (kSimulatedTime.found_in(unit) || kSimulatedTime.found_in(name)) return true;
  const bool is_time = unit_factor(unit.substr(0, unit.find_first_of("/ ")), "s").has_value();
  if (!kRate.found_in(unit)) {
    if (is_time || kTimeUnit.found_in(unit)) return false;
    const bool is_rate = kRate.found_in(name);
    // A counter of throughput ends in "sustained_elapsed", which says only what it is a share of.
    if (is_rate && !kCost.found_in(replace_all(name, "sustained_elapsed", ""))) return true;
    if (!is_rate && kCost.found_in(name)) return false;
  } else if (!is_time) {  // Of "ms/s", either part may be the clock's.
    return true;
  }
  throw Error(
      strf("nothing shows whether more of '{}' is better or worse", name),
      strf("Say which is better: --gate-metric {} or {}.", shell_word(name + ":higher"), shell_word(name + ":lower")));
}

std::vector<Judgement> judge_gates(const Pairing& runs, const RunComparison& comparison) {
  std::vector<Judgement> gates;
  for (const std::string& name : runs.options.gate_kernels) gates.push_back(judge_kernels(name, runs, comparison));
  for (const std::string& name : runs.options.gate_stages) gates.push_back(judge_stages(name, runs, comparison));
  for (const std::string& name : runs.options.gate_metrics) {
    for (Judgement& gate : judge_metric(MetricGate(name), runs, comparison)) gates.push_back(std::move(gate));
  }
  if (runs.options.gate_counts.empty()) return gates;
  if (gates.empty() && runs.options.gate_pct && comparison.end_to_end) gates.push_back(*comparison.end_to_end);
  for (const std::string& name : runs.options.gate_counts) gates.push_back(judge_count(name, runs));
  return gates;
}

}  // namespace hotwarp::compare
