#include "compare/compare.hpp"

#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "compare/deltas.hpp"
#include "compare/explain.hpp"
#include "compare/gates.hpp"
#include "compare/pairing/parity.hpp"
#include "compare/waterfall.hpp"

namespace hotwarp::compare {
namespace {

using Effect = ParityFact::Effect;
using Reasons = std::vector<std::string>;

Reasons differences(const std::vector<ParityFact>& parity, Effect effect) {
  Reasons reasons;
  for (const ParityFact& fact : parity) {
    if (fact.state != ParityFact::State::kDiffers || fact.effect != effect) continue;
    reasons.push_back(
        strf("The {} differs: {} against {}.", fact.label(), elide(fact.baseline, 60), elide(fact.candidate, 60)));
  }
  return reasons;
}

bool ran_kernels(const Analysis& run) { return !run.kernels.empty() || !run.graphs.empty(); }

// Why this side's time is not that of the program's work.
void add_side_doubts(const Pairing& runs, const char* side, const Analysis& run, const Analysis& other,
                     Reasons& doubts) {
  if (const std::string& failure = run.provenance().program_failure; !failure.empty()) {
    doubts.push_back(strf("The {} failed: {}", side, failure));
  }
  if (has_lost_data(run.notices)) doubts.push_back(strf("A part of the {}'s capture is missing.", side));
  if (run.provenance().is_controlled == false)
    doubts.push_back(strf("The {}'s files changed while it was measured.", side));
  const bool sees_kernels = runs.basis != TimeBasis::kWall && runs.basis != TimeBasis::kStageTimers;
  if (sees_kernels && !ran_kernels(run) && ran_kernels(other) && run.range == other.range) {
    doubts.push_back(strf("The {}'s capture holds no kernel.", side));
  }
}

// Nsight Compute sees only the launches that it was asked for, so a kernel that is gone may just have been skipped.
bool gain_may_be_unprofiled(const Pairing& runs, const RunComparison& comparison, const Judgement& run) {
  if (!is_replayed(runs.candidate) || runs.options.kernels_only || run.verdict != Verdict::kImproved) return false;
  double missing_ns = 0;
  for (const KernelChange& kernel : comparison.kernels) {
    if (kernel.match == KernelChange::Match::kAppeared) return false;  // Work may have moved there.
    if (!kernel.time_ns.candidate) missing_ns += kernel.time_ns.baseline.value_or(0);
  }
  const Change rest{run.value.baseline.value_or(0) - missing_ns, run.value.candidate};
  return judge_change({}, rest, runs).verdict != Verdict::kImproved;
}

// Why the figures cannot be trusted either way.
Reasons find_doubts(const Pairing& runs, const RunComparison& comparison, const Judgement& run) {
  Reasons doubts = differences(comparison.parity, Effect::kInconclusive);
  add_side_doubts(runs, "baseline", runs.baseline, runs.candidate, doubts);
  add_side_doubts(runs, "candidate", runs.candidate, runs.baseline, doubts);
  if (!(run.value.baseline > 0 && run.value.candidate > 0) && runs.options.gate_metrics.empty()) {
    doubts.push_back(strf("The {} has no time to compare.", run.value.baseline > 0 ? "candidate" : "baseline"));
  }
  if (runs.steps && runs.steps->is_inferred && !runs.steady && runs.basis != TimeBasis::kKernelSum) {
    doubts.push_back(
        strf("The kernels ran {} times as often, which may be more steps or more work in each. "
             "An NVTX range around each step would tell.",
             format_number(runs.steps->candidate / runs.steps->baseline)));
  }
  if (!runs.steady && runs.basis == TimeBasis::kTimeline &&
      (runs.baseline.is_partial() || runs.candidate.is_partial())) {
    doubts.emplace_back(
        "Only a part of a run was traced, and the two have no steps in common. An NVTX range around each step would "
        "pair them; `profile --whole-run` traces all of a run.");
  }
  if (gain_may_be_unprofiled(runs, comparison, run)) {
    doubts.emplace_back(
        "The gain comes from kernels that have no time in the candidate's capture. They may be gone, or "
        "not profiled: compare timelines, or choose kernels with --kernel.");
  }
  return doubts;
}

Verdict judge_figures(const Pairing& runs, RunComparison& comparison, const Judgement& run) {
  if (comparison.gates.empty()) return run.verdict;
  Verdict worst = Verdict::kImproved;
  for (const Judgement& gate : comparison.gates) {
    const bool is_held_count = gate.subject == Judgement::Subject::kCount && gate.verdict == Verdict::kUnchanged;
    if (!is_held_count) worst = std::max(worst, gate.verdict);
  }
  // What a benchmark prints is its own end-to-end figure. A kernel or a stage is only a part.
  const bool is_whole = std::any_of(comparison.gates.begin(), comparison.gates.end(), [&](const Judgement& gate) {
    return gate.subject == Judgement::Subject::kMetric && runs.candidate.printed.contains(gate.name);
  });
  if (worst != Verdict::kImproved || is_whole || run.verdict == Verdict::kImproved) return worst;
  if (std::any_of(comparison.gates.begin(), comparison.gates.end(),
                  [](auto& gate) { return gate.verdict == Verdict::kImproved; }))
    comparison.reasons.emplace_back("The gated part improved, but the whole run did not, so this is no win.");
  return Verdict::kUnchanged;
}

void decide(const Pairing& runs, RunComparison& comparison, const Judgement& run) {
  comparison.gates = judge_gates(runs, comparison);
  // A server whose prefill got slower has regressed, however its decoding did.
  if (std::vector<Judgement> kinds = regressed_kinds(runs); comparison.gates.empty() && !kinds.empty()) {
    comparison.gates = std::move(kinds);
    comparison.gates.insert(comparison.gates.begin(), run);
  }
  comparison.verdict = judge_figures(runs, comparison, run);
  for (const Judgement& figure : comparison.gates.empty() ? std::vector{run} : comparison.gates) {
    if (figure.worst_candidate) {
      comparison.reasons.push_back(strf("Now and then the candidate alone does far worse: its {} reached {}.",
                                        figure.name, format_value(figure.worst_candidate, figure.unit)));
    }
    if (figure.verdict != Verdict::kInconclusive || figure.worst_candidate) continue;
    comparison.reasons.push_back(
        figure.interval_pct
            ? strf("The interval of {} neither shows a regression nor rules one out. More {} would narrow it.",
                   figure.name, figure.interval_is_of_steps ? "steps" : "processes")
            : strf("`{}` has no percentage: it is missing on one side, in another unit, or zero.", figure.name));
  }
  if (runs.candidate.sanitizer && !runs.candidate.sanitizer->clean) {
    comparison.reasons.emplace_back("The candidate fails its sanitizer run.");
    comparison.verdict = std::max(comparison.verdict, Verdict::kInconclusive);
  }
}

void add_notices(const Pairing& runs, RunComparison& comparison) {
  Notices& notices = comparison.notices;
  const auto& counts = runs.candidate.provenance().counts;
  for (const auto& [counter, before] : runs.baseline.provenance().counts) {
    const auto after = counts.find(counter);
    if (after == counts.end() || after->second == before) continue;
    notices.push_back({NoticeKind::kUnlikeWork,
                       strf("The count of {} changed from {} to {} a frame, so the two did not do the same work.",
                            counter, before, after->second)});
  }
  if (runs.steps && runs.basis == TimeBasis::kWall && runs.baseline.provenance().wall_scope != WallScope::kFrames) {
    notices.push_back({NoticeKind::kUnlikeWork,
                       "Each process's start-up is shared out among its frames, which favours the longer run."});
  }
  if (!runs.steady && !runs.options.kernels_only && runs.baseline.judged_steps() != nullptr &&
      runs.candidate.judged_steps() != nullptr) {
    const SteadyState &a = *runs.baseline.steady_state, &b = *runs.candidate.steady_state;
    notices.push_back(
        {NoticeKind::kUnlikeWork, strf("Whole runs are compared, since {} steps of {} and {} steps of {} may not be "
                                       "the same unit of work. Mark each step with an NVTX range to compare steps.",
                                       format_count(a.steps), format_duration(a.median_ns), format_count(b.steps),
                                       format_duration(b.median_ns))});
  }
  const auto &before = runs.baseline.notices, &after = runs.candidate.notices;
  for (const Notice& notice : before) {
    notices.push_back(notice);
    if (std::count(after.begin(), after.end(), notice) == 0) notices.back().text.insert(0, "Baseline: ");
  }
  for (const Notice& notice : after) {
    if (std::count(before.begin(), before.end(), notice) == 0)
      notices.emplace_back(notice).text.insert(0, "Candidate: ");
  }
}

std::optional<bool> is_controlled(const Analysis& baseline, const Analysis& candidate) {
  const std::optional<bool> before = baseline.provenance().is_controlled, after = candidate.provenance().is_controlled;
  if (before == false || after == false) return false;
  return before && after ? std::optional(true) : std::nullopt;
}

Results results_of(const Side& baseline, const Side& candidate, const CompareOptions& options) {
  const Provenance &before = baseline.analysis.provenance(), &after = candidate.analysis.provenance();
  if (before.check == "passed" && after.check == "passed") return results_by_check(true);
  if (options.kernels_only || baseline.analysis.range != candidate.analysis.range)
    return {.summary = "only parts of runs are compared"};
  if (before.frames != after.frames) return {.summary = "the two ran other numbers of frames"};
  ResultOptions judging = options.results;
  judging.precision_pct = precision_given_up_pct(baseline.analysis, candidate.analysis);
  for (const std::string& gate : options.gate_metrics)
    judging.ignored.push_back(strf("^{} ?[:=]", Pattern::escape(MetricGate(gate).name)));
  return judge_results(baseline.outputs, candidate.outputs, judging);
}

RunComparison compare_pair(const Side& baseline, const Side& candidate, const CompareOptions& options) {
  const auto steady = options.kernels_only ? std::nullopt : pair_steady_steps(baseline.analysis, candidate.analysis);
  const Analysis before = steady ? as_judged(baseline.analysis) : baseline.analysis;
  const Analysis after = steady ? as_judged(candidate.analysis) : candidate.analysis;
  const Pairing runs = pair_runs(before, after, steady, options);
  RunComparison comparison{.baseline_label = baseline.label,
                           .label = candidate.label,
                           .parity = check_parity(runs.baseline, runs.candidate, runs.basis, runs.candidate_basis),
                           .is_controlled = is_controlled(runs.baseline, runs.candidate),
                           .basis = runs.basis};
  comparison.results = results_of(baseline, candidate, options);
  comparison.reasons = differences(comparison.parity, Effect::kNotComparable);
  const bool is_comparable = comparison.reasons.empty();
  if (!is_comparable) comparison.verdict = Verdict::kNotComparable;
  if (!is_comparable && !options.force) return comparison;

  comparison.per_step = runs.steps;
  comparison.is_interleaved = runs.is_interleaved;
  const Judgement run = judge_end_to_end(runs);
  comparison.end_to_end = run;
  if (runs.steady) {
    const double gain_ns = run.verdict == Verdict::kImproved ? run.value.delta().value_or(0) : 0;
    comparison.one_time = one_time_change(*before.steady_state, *after.steady_state, gain_ns);
  }
  if (steady) comparison.loops = inner_loop_changes(before, after, *steady);
  add_deltas(runs, comparison);
  add_shape_parity(comparison);
  comparison.by_work = waterfall_by_work(comparison);
  comparison.by_stage = waterfall_by_stage(comparison);
  comparison.baseline_view = baseline.analysis.view;
  comparison.view = candidate.analysis.view;
  if (is_comparable) comparison.reasons = find_doubts(runs, comparison, run);
  if (comparison.reasons.empty()) {
    decide(runs, comparison, run);
    explain_run(runs, comparison);
  }
  if (is_comparable && comparison.results.outcome == Results::Outcome::kDiffer && !options.results.may_differ) {
    comparison.verdict = Verdict::kInconclusive;
    comparison.reasons.emplace_back("The results differ. If they are meant to, add --allow-different-results.");
    comparison.predictions.clear();
  }
  add_notices(runs, comparison);
  return comparison;
}

}  // namespace

Comparison compare(const std::vector<Side>& sides, const CompareOptions& options) {
  Comparison comparison{options.threshold_pct(), options.is_gated()};
  for (std::size_t index = 1; index < sides.size(); ++index) {
    comparison.candidates.push_back(compare_pair(sides.front(), sides[index], options));
    if (options.is_sequence && sides.size() > 2) {
      comparison.progression.push_back(compare_pair(sides[index - 1], sides[index], options));
    }
  }
  return comparison;
}

}  // namespace hotwarp::compare
