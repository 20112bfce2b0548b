#include "compare/end_to_end.hpp"

#include <algorithm>
#include <cmath>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "compare/pairing/parity.hpp"
#include "measure/loops/step_choice.hpp"
#include "result/saving.hpp"

namespace hotwarp::compare {
namespace {

bool has_wall_time(const Analysis& run) { return !run.wall.plain_ns.empty() && run.range.empty(); }

// The frames of two whole processes, if both programs mark them. What they were asked for may count the warm-up too.
std::optional<Steps> timed_frames(const Pairing& runs) {
  const auto count = [](const Analysis& run) {
    const bool marks_frames = run.provenance().wall_scope == WallScope::kProcess && run.provenance().warm_up_frames;
    return marks_frames && run.timers ? static_cast<double>(run.timers->frames) : 0;
  };
  const Steps frames{"frame", count(runs.baseline), count(runs.candidate)};
  return frames.baseline > 0 && frames.candidate > 0 ? std::optional(frames) : std::nullopt;
}

// A timeline leaves out start-up, which is most of a short process and varies more than the rest. Otherwise the
// wall time, taken with no tool attached, is the best that there is.
void choose_basis(Pairing& runs) {
  runs.basis = runs.baseline.time.basis;
  runs.candidate_basis = runs.candidate.time.basis;
  const auto choose = [&](TimeBasis basis) { runs.basis = runs.candidate_basis = basis; };
  if (runs.options.kernels_only) return choose(TimeBasis::kKernelSum);
  if (runs.basis == TimeBasis::kTimeline && runs.candidate_basis == TimeBasis::kTimeline) return;
  if (!has_wall_time(runs.baseline) || !has_wall_time(runs.candidate)) return;
  // A process's start-up does not grow with its frames, so its time cannot be shared out among them.
  const auto frames = timed_frames(runs);
  choose(frames && frames->baseline != frames->candidate ? TimeBasis::kStageTimers : TimeBasis::kWall);
}

// The stage that is the step of either run, as each of them ran it.
std::optional<std::pair<const StageStats*, const StageStats*>> shared_step(const Pairing& runs) {
  const StageStats* step = (runs.baseline.step_stage() != nullptr ? runs.baseline : runs.candidate).step_stage();
  if (step == nullptr || runs.basis == TimeBasis::kKernelSum) return std::nullopt;
  const auto find_in = [&](const Analysis& run) {
    const auto found = std::find_if(run.stages.begin(), run.stages.end(),
                                    [&](const StageStats& stage) { return stage.path_names == step->path_names; });
    return found == run.stages.end() || found->calls.value_or(0) == 0 ? nullptr : &*found;
  };
  const std::pair both{find_in(runs.baseline), find_in(runs.candidate)};
  return both.first != nullptr && both.second != nullptr ? std::optional(both) : std::nullopt;
}

// Any other repeated range may be an operation that the change made rarer. It counts steps only if the whole run's
// launches went with it, to within the part steps at a capture's ends.
bool launches_follow(const Steps& steps, const Pairing& runs) {
  const auto launches = [](const Analysis& run) {
    std::uint64_t count = 0;
    for (const KernelStats& kernel : run.kernels) count += kernel.launches;
    return count;
  };
  const double expected = steps.candidate / steps.baseline;
  return std::abs(ratio(launches(runs.candidate), launches(runs.baseline)) - expected) < std::abs(1 - expected) / 4;
}

// Two captures of the same kernels in the same shapes, of which one only holds more, as when ncu is given another
// --launch-count. The kernels of set-up run equally often in both, so they may take a small share.
std::optional<Steps> as_multiples(const std::vector<KernelPair>& kernels) {
  constexpr double kLargestSetUpShare = 0.05;
  std::optional<Steps> counts;
  Nanos total_ns = 0, set_up_ns = 0;
  for (const auto& [before, after, evidence] : kernels) {
    if (before == nullptr || after == nullptr || before->time.count == 0 || after->time.count == 0) return std::nullopt;
    const auto a = static_cast<double>(before->time.count), b = static_cast<double>(after->time.count);
    total_ns += before->time.total_ns;
    set_up_ns += a == b ? before->time.total_ns : 0;
    if (a == b) continue;
    if (!counts) counts = Steps{"launch of " + before->short_name, a, b, true};
    if (a * counts->candidate != b * counts->baseline ||
        (!before->shapes.empty() && !after->shapes.empty() &&
         before->shapes.front().launch.shape != after->shapes.front().launch.shape))
      return std::nullopt;
  }
  return ratio(set_up_ns, total_ns) <= kLargestSetUpShare ? counts : std::nullopt;
}

std::optional<Steps> count_steps(const Pairing& runs) {
  const Analysis &a = runs.baseline, &b = runs.candidate;
  const auto steps = [](std::string name, auto before, auto after) {
    return Steps{std::move(name), static_cast<double>(before), static_cast<double>(after)};
  };
  if (runs.options.kernels_only) {
    if (a.kernels.size() != 1 || b.kernels.size() != 1) return std::nullopt;
    return steps("launch", a.kernels.front().time.count, b.kernels.front().time.count);
  }
  if (runs.basis == TimeBasis::kStageTimers && a.timers && b.timers) {
    return steps("frame", a.timers->frames, b.timers->frames);
  }
  if (runs.basis == TimeBasis::kWall) {
    return timed_frames(runs).value_or(
        steps("frame", a.provenance().frames.value_or(0), b.provenance().frames.value_or(0)));
  }
  if (a.range_instances != b.range_instances) {
    return steps(a.range == b.range ? a.range : "instance", a.range_instances, b.range_instances);
  }
  if (const auto step = shared_step(runs)) {
    const Steps marked = steps(step->first->name(), step->first->calls.value_or(0), step->second->calls.value_or(0));
    return measure::is_named_as_step(marked.name) || launches_follow(marked, runs) ? std::optional(marked)
                                                                                   : std::nullopt;
  }
  return a.range == b.range ? as_multiples(runs.kernels) : std::nullopt;
}

std::optional<Nanos> kernel_sum(const Analysis& run) {
  std::optional<Nanos> sum;
  for (const KernelStats& kernel : run.kernels) {
    if (kernel.total_ns()) sum = sum.value_or(0) + kernel.time.total_ns;
  }
  return sum;
}

std::optional<Nanos> timer_sum(const Analysis& run) {
  if (!run.timers) return std::nullopt;
  Nanos sum = 0;
  for (const StageTimers::Stage& stage : run.timers->stages) {
    if (stage.path.size() > 1) continue;
    for (const Nanos ns : stage.frame_ns) sum = std::min(sum + ns, kLatestTime);
  }
  return sum;
}

std::optional<Nanos> total_ns(const Analysis& run, TimeBasis basis, bool untraced) {
  if (basis == TimeBasis::kStageTimers) return timer_sum(run);
  if (basis == TimeBasis::kKernelSum && kernel_sum(run)) return kernel_sum(run);
  return untraced ? run.time.untraced_span_ns : run.time.span_ns;
}

Samples wall_samples(const Analysis& run, double steps) {
  Samples samples;
  for (const Nanos ns : run.wall.plain_ns) {
    if (ns > 0) samples.push_back(static_cast<double>(ns) / steps);
  }
  return samples;
}

Judgement judge_steady_steps(const SteadyPair& steps, const Pairing& runs) {
  constexpr std::size_t kFewestForAnInterval = 4;  // With fewer, it is so wide that a halved time is inconclusive.
  const bool is_untraced = runs.baseline.time.untraced_span_ns && runs.candidate.time.untraced_span_ns;
  const auto samples = [&](const Analysis& run, const Period& period) {
    Samples times =
        period.block_ns.size() < kFewestForAnInterval ? Samples{static_cast<double>(period.mean_ns)} : period.block_ns;
    // A capture against itself is one measurement, and has no interval.
    if (steps.baseline.block_ns == steps.candidate.block_ns) times = {typical_value(times)};
    for (double& ns : times) ns = is_untraced ? untraced_ns(run.time, ns) : ns;
    return times;
  };
  Pairing apart = runs;
  apart.is_interleaved = false;
  Judgement step =
      judge_samples({.name = runs.basis == TimeBasis::kStageTimers ? "frame time" : "step time"},
                    samples(runs.baseline, steps.baseline), samples(runs.candidate, steps.candidate), apart);
  step.baseline_samples = step.candidate_samples = 1;
  step.interval_is_of_steps = step.interval_pct.has_value();
  return step;
}

}  // namespace

Pairing pair_runs(const Analysis& baseline, const Analysis& candidate, const std::optional<SteadyPair>& steady,
                  const CompareOptions& options) {
  Pairing runs{baseline, candidate, options, match_kernels(baseline.kernels, candidate.kernels)};
  choose_basis(runs);
  if (steady && runs.basis != TimeBasis::kWall) {
    runs.steady = steady;
    runs.steps = steady->steps;
  } else if (const auto steps = count_steps(runs);
             steps && steps->baseline > 0 && steps->candidate > 0 && steps->baseline != steps->candidate) {
    runs.steps = steps;
  }
  const std::string& series = baseline.provenance().interleaved_series;
  runs.is_interleaved = !series.empty() && series == candidate.provenance().interleaved_series;
  return runs;
}

Judgement judge_change(Judgement subject, const Change& value, const Pairing& runs) {
  subject.value = value;
  const auto change_pct = value.delta_pct();
  // No time at all is no measurement, but a counter may well fall to zero.
  if (!change_pct || !value.candidate || (subject.unit == "ns" && *value.candidate <= 0)) return subject;
  const double sign = subject.higher_is_better ? -1 : 1;
  const auto [low, high] = subject.interval_pct.value_or(Bounds{*change_pct, *change_pct});
  subject.verdict = judge(sign * *change_pct, std::min(sign * low, sign * high), std::max(sign * low, sign * high),
                          runs.options.threshold_pct());
  return subject;
}

Judgement judge_samples(Judgement subject, const Samples& baseline, const Samples& candidate, const Pairing& runs) {
  subject.baseline_samples = baseline.size();
  subject.candidate_samples = candidate.size();
  if (const auto estimate = estimate_change(baseline, candidate, runs.is_interleaved)) {
    subject.interval_pct = {estimate->low_pct, estimate->high_pct};
    Judgement figure = judge_change(std::move(subject), {estimate->baseline, estimate->candidate}, runs);
    const Verdict trimmed = figure.verdict;
    figure.verdict = heed_outliers(trimmed, baseline, candidate, runs.options.threshold_pct(), figure.higher_is_better);
    if (figure.verdict != trimmed)
      figure.worst_candidate = figure.higher_is_better ? std::ranges::min(candidate) : std::ranges::max(candidate);
    return figure;
  }
  const auto typical = [](const Samples& samples) {
    return samples.empty() ? std::nullopt : std::optional(typical_value(samples));
  };
  return judge_change(std::move(subject), {typical(baseline), typical(candidate)}, runs);
}

Judgement judge_end_to_end(const Pairing& runs) {
  if (runs.steady) return judge_steady_steps(*runs.steady, runs);
  const Analysis &a = runs.baseline, &b = runs.candidate;
  const Judgement subject{.name = std::string(describe(runs.basis))};
  if (runs.basis == TimeBasis::kWall && runs.candidate_basis == TimeBasis::kWall) {
    const Steps steps = runs.steps.value_or(Steps{});
    return judge_samples(subject, wall_samples(a, steps.baseline), wall_samples(b, steps.candidate), runs);
  }
  // What comes before and after the steps does not grow with their number.
  if (const auto step = shared_step(runs); step && runs.steps && runs.steps->name == step->first->name()) {
    if (runs.basis != TimeBasis::kStageTimers && measure::is_named_as_step(step->first->name())) {
      return judge_change(
          subject, runs.per_step(std::optional(step->first->time_ns()), std::optional(step->second->time_ns())), runs);
    }
  }
  const bool untraced = a.time.untraced_span_ns && b.time.untraced_span_ns;
  return judge_change(
      subject, runs.per_step(total_ns(a, runs.basis, untraced), total_ns(b, runs.candidate_basis, untraced)), runs);
}

std::vector<Judgement> regressed_kinds(const Pairing& runs) {
  std::vector<Judgement> kinds;
  if (!runs.steady || !runs.baseline.steady_state || !runs.candidate.steady_state) return kinds;
  const std::vector<Period>& others = runs.candidate.steady_state->other_kinds;
  for (const Period& before : runs.baseline.steady_state->other_kinds) {
    const auto after = std::ranges::find(others, before.name, &Period::name);
    if (before.name.empty() || after == others.end()) continue;
    Judgement kind = judge_steady_steps({before, *after, {}}, runs);
    kind.subject = Judgement::Subject::kStage;
    kind.name = before.name;
    if (kind.verdict == Verdict::kRegressed) kinds.push_back(std::move(kind));
  }
  return kinds;
}

}  // namespace hotwarp::compare
