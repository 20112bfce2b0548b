#include "experiment/try/record.hpp"

#include <cmath>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "compare/statistics.hpp"

namespace hotwarp::experiment {
namespace {

using Outcome = Trial::Outcome;

Outcome outcome_of(const Trial& trial, const compare::ChangeEstimate& change, double threshold_pct) {
  const Verdict trimmed = compare::judge(change.change_pct(), change.low_pct, change.high_pct, threshold_pct);
  const Verdict verdict = compare::heed_outliers(trimmed, trial.baseline_samples_ns, trial.samples_ns, threshold_pct);
  if (verdict != trimmed && verdict == Verdict::kInconclusive) return Outcome::kInconclusive;
  if (verdict == Verdict::kImproved) return Outcome::kFaster;
  if (verdict == Verdict::kRegressed) return Outcome::kSlower;
  // A small change that is certain need not be shown to stay under the threshold.
  const bool is_small = change.low_pct >= -threshold_pct && change.high_pct <= threshold_pct;
  return is_small || change.low_pct * change.high_pct > 0 ? Outcome::kNoChange : Outcome::kInconclusive;
}

}  // namespace

void judge_time(double threshold_pct, Trial& trial) {
  const auto change = compare::estimate_change(trial.baseline_samples_ns, trial.samples_ns, true);
  trial.outcome = change ? outcome_of(trial, *change, threshold_pct) : Outcome::kInconclusive;
  trial.time_ns = change ? change->candidate : trial.samples_ns.back();
  trial.change_pct = change ? change->change_pct() : 100 * (*trial.time_ns / trial.baseline_samples_ns.back() - 1);
  if (!change) return;
  trial.low_pct = change->low_pct;
  trial.high_pct = change->high_pct;
}

// Python's last line is its error, unless a hint or a warning at exit follows.
std::string why_it_failed(const ProcessResult& result) {
  static const Pattern kError(R"((?i)^[\w.]*(error|exception)\b|\berror\b)");
  const std::vector<std::string_view> lines = split(trim(result.output), '\n');
  const auto error = std::find_if(lines.rbegin(), lines.rend(), [](auto line) { return kError.found_in(line); });
  const std::string_view words = trim(error != lines.rend() ? *error : lines.back());
  return strf("it {}{}{}", result.describe(), words.empty() ? "" : ": ", elide(without_secrets(words), 160));
}

TrialRecord::TrialRecord(Variant variant, const TryOptions& options, const Analysis& profile, double threshold_pct)
    : variant_(std::move(variant)),
      options_(&options),
      profile_(&profile),
      threshold_pct_(threshold_pct),
      trial_(variant_.describe(options)) {
  trial_.predicted_pct = predicted_saving_pct(variant_, profile);
}

void TrialRecord::end(Outcome outcome, std::string reason) {
  is_over_ = true;
  trial_.outcome = outcome;
  trial_.reason = std::move(reason);
  trial_.time_ns = trial_.change_pct = trial_.low_pct = trial_.high_pct = trial_.repaid_after_steps = std::nullopt;
}

void TrialRecord::check_effect(const Run& run) {
  for (std::size_t i = 0; i < variant_.switches.size(); ++i) {
    const diagnose::Switch& one = *variant_.switches[i];
    const auto thrown = run.notes.thrown.find(std::string(one.name));
    if (thrown != run.notes.thrown.end()) {
      trial_.edits[i].file = thrown->second.file;
      trial_.edits[i].line = thrown->second.line;
    }
    // In a combination, one switch may leave nothing for another to show.
    if (variant_.switches.size() > 1) continue;
    if (!one.needs_build() && !run.notes.has_run)
      return end(Outcome::kNoEffect,
                 "the hook did not run: it needs PyTorch, and a Python that does not ignore PYTHONPATH");
    if (!one.needs_build() && thrown == run.notes.thrown.end())
      return end(Outcome::kNoEffect, "it applies to nothing in the program, or is already on");
    if (one.shows != nullptr && !one.shows(*profile_, *run.analysis))
      return end(Outcome::kNoEffect, "it was switched on, but the trace shows no sign of it");
  }
  precision_pct_ = compare::precision_given_up_pct(*profile_, *run.analysis);
  has_other_kernels_ = diagnose::have_other_kernels(*profile_, *run.analysis);
}

void TrialRecord::add(const Run& run) {
  static const Pattern kOutOfMemory(R"((?i)out of memory|OutOfMemory|MemoryError|bad_alloc|cudaErrorMemoryAllocation)");
  if (run.result.ending == ProcessResult::Ending::kTimedOut)
    return end(Outcome::kTimedOut, strf("it had not finished its steps after {}", format_duration(run.result.wall_ns)));
  if (!run.result.succeeded())
    return end(kOutOfMemory.found_in(run.result.output) ? Outcome::kOutOfMemory : Outcome::kCrashed,
               why_it_failed(run.result));
  if (!run.analysis) return end(Outcome::kCrashed, "it launched nothing on the GPU");
  if (has_lost_its_trace(run, *profile_))
    return end(Outcome::kInconclusive, "part of its trace was lost, again and again");
  if (const bool is_first_run = outputs_.runs.empty(); is_first_run) {
    check_effect(run);
    first_warm_up_ns_ = warm_up_cost_ns(*run.analysis);
  }
  if (is_over_) return;
  const std::optional<double> ns = comparable_ns(*profile_, *run.analysis);
  if (!(ns > 0))
    return end(Outcome::kUnlikeSteps,
               "none of its steps matches the baseline's; mark the step with NVTX and pass it to --range");
  last_ns_ = *ns;
  compare::keep_run(run.outputs, outputs_);
  has_failed_check_ |= run.check && !run.check->succeeded();
}

void TrialRecord::judge_results(const TrialRecord& baseline) {
  compare::ResultOptions judging = options_->results;
  judging.precision_pct = std::max(variant_.tolerance_pct(), precision_pct_);
  trial_.results = options_->check.empty() ? compare::judge_results(baseline.outputs_, outputs_, judging)
                                           : compare::results_by_check(!has_failed_check_);
  if (trial_.results.outcome == Results::Outcome::kDiffer && !judging.may_differ)
    trial_.outcome = Outcome::kDifferentResults;
}

void TrialRecord::note_one_time_cost(const TrialRecord& baseline) {
  constexpr double kNoticeableNs = 1e9;  // Start-up varies by nearly as much.
  const double extra_ns = first_warm_up_ns_ - baseline.first_warm_up_ns_;
  trial_.one_time_ns = extra_ns > kNoticeableNs ? std::optional(extra_ns) : std::nullopt;
  trial_.repaid_after_steps.reset();
  if (!trial_.one_time_ns || trial_.outcome != Outcome::kFaster) return;
  const double baseline_ns = *trial_.time_ns / (1 + *trial_.change_pct / 100);
  trial_.repaid_after_steps = std::ceil(extra_ns / (baseline_ns - *trial_.time_ns));
}

void TrialRecord::pair_with(const TrialRecord& baseline) {
  trial_.baseline_samples_ns.push_back(baseline.last_ns_);
  trial_.samples_ns.push_back(last_ns_);
  judge(baseline);
}

void TrialRecord::judge(const TrialRecord& baseline) {
  trial_.reason.clear();
  judge_time(threshold_pct_, trial_);
  judge_results(baseline);
  const bool has_only_run_time_knobs = variant_.switches.empty() && !variant_.needs_own_build(*options_);
  if (trial_.outcome == Outcome::kNoChange && has_only_run_time_knobs && !has_other_kernels_) {
    trial_.outcome = Outcome::kNoEffect;
    trial_.reason = "the same kernels ran in the same time; does the program read this setting?";
  }
  note_one_time_cost(baseline);
}

bool TrialRecord::is_settled() const {
  return trial_.outcome == Outcome::kDifferentResults ||
         compare::is_decided(trial_.baseline_samples_ns, trial_.samples_ns, {threshold_pct_});
}

}  // namespace hotwarp::experiment
