// The steps, and what lies outside them.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "report/analysis/analysis_sections.hpp"

namespace hotwarp::report {

namespace {

std::string_view cost_phrase(CostKind kind) {
  return std::array{"imports and exit", "creating the CUDA context",
                    "loading kernels",  "compiling",
                    "autotuning",       "other GPU work",
                    "a pause",          "other host work"}
      .at(static_cast<std::size_t>(kind));
}

// "41 x pcg (pcg.cu:77) 0.3 ms"
std::string loop_phrase(const LoopStats& loop, bool is_outer) {
  const std::string count =
      loop.per_parent && !is_outer
          ? strf("{:.{}f}", *loop.per_parent,
                 *loop.per_parent < 10 && *loop.per_parent != std::floor(*loop.per_parent) ? 1 : 0)
          : format_count(std::max(loop.iterations, loop.steps));
  const std::string place = loop_place(loop);
  return strf("{} x {}{}{}", count, loop.name.empty() ? "" : strf("`{}` ", loop.name),
              place.empty() ? "" : strf("({}) ", place), format_duration(loop.mean_ns));
}

std::string loops_phrase(const SteadyState& steps) {
  std::vector<std::string> around, within, parts;
  for (const LoopStats& loop : steps.nested) {
    const bool is_outer = loop.mean_ns > steps.mean_ns;
    (is_outer ? around : within).push_back(loop_phrase(loop, is_outer));
  }
  if (!within.empty()) parts.push_back("in a step " + join(within, ", in each "));
  if (!around.empty()) parts.push_back("around the steps " + join(around, " and "));
  for (const Period& kind : steps.other_kinds) {
    parts.push_back(strf("between the steps (left out) {} x {}{}{}", format_count(kind.steps),
                         kind.name.empty() ? "" : strf("`{}` ", kind.name), format_duration(kind.median_ns),
                         kind.p99_ns ? strf(" (p99 {})", format_duration(*kind.p99_ns)) : ""));
  }
  return join(parts, " · ");
}

// Where no loop stands for the run.
std::string choices_phrase(const std::vector<LoopStats>& loops) {
  constexpr std::size_t kMostShown = 3;
  std::vector<std::string> shown;
  for (const LoopStats& loop : loops) {
    if (!loop.name.empty() && loop.steps > 0 && shown.size() < kMostShown) shown.push_back(loop_phrase(loop, true));
  }
  return shown.empty() ? "" : join(shown, " · ") + "; --step-at takes one as the step";
}

std::string untraced_phrase(const Analysis& analysis) {
  const SteadyState& steps = *analysis.steady_state;
  if (!steps.untraced_median_ns || format_duration(*steps.untraced_median_ns) == format_duration(steps.median_ns))
    return "";
  if (analysis.time.untraced_basis == UntracedBasis::kSecondRun) return "from a second run, without the tracer";
  if (analysis.time.untraced_basis == UntracedBasis::kDetached)
    return strf("timed over {} with the tracer detached", format_plural(steps.untraced_steps, "more step"));
  return strf("estimated from the tracer's usual cost{}",
              analysis.provenance().extent_flags.empty() ? "; --steps N would time it" : "");
}

}  // namespace

std::string steps_phrase(const Analysis& analysis) {
  const SteadyState& steps = *analysis.steady_state;
  // The mean is what the program's own log would show, and what a saving is a share of.
  constexpr double kAbout = 0.05;
  const Nanos median_ns = steps.untraced_median_ns.value_or(steps.median_ns);
  const std::string time = format_duration(to_nanos(steps.untraced_mean_ns()));
  std::string seen = format_plural(steps.steps, "step");
  if (format_duration(steps.mean_ns) != time) seen = strf("{} traced; {}", format_duration(steps.mean_ns), seen);
  if (std::abs(ratio(steps.mean_ns, steps.median_ns) - 1) > kAbout)
    seen = strf("median {}; {}", format_duration(median_ns), seen);
  const std::string place = steps.loop ? loop_place(analysis.loops[*steps.loop]) : "";
  if (!place.empty()) seen = strf("{}; {}", place, seen);
  if (steps.source == StepSource::kInferred)
    seen = "a guess; " + seen;
  else if (!steps.doubt.empty())
    seen = "unsure; " + seen;
  if (steps.warm_up_ns > 0) seen += strf(", after {} of warm-up", format_duration(steps.warm_up_ns));
  return strf("{} a step ({})", time, seen);
}

void add_steps(const Analysis& analysis, Detail detail, Facts& block) {
  if (!analysis.steady_state ||
      (!analysis.steady_state->is_judged && analysis.steady_state->source != StepSource::kTimers))
    return block.add(Need::kMiddling, "Loops", choices_phrase(analysis.loops));
  const SteadyState& steps = *analysis.steady_state;
  const std::string untraced = untraced_phrase(analysis);
  const std::string name = !steps.name.empty()                     ? strf("`{}`; ", steps.name)
                           : steps.source == StepSource::kInferred ? "guessed from the order of the launches; "
                                                                   : "";
  std::string text = strf("{}{} to {}{} (10th to 90th percentile)", name, format_duration(steps.p10_ns),
                          format_duration(steps.p90_ns), untraced.empty() ? "" : " traced");
  if (!steps.other_kinds.empty() && steps.p99_ns) text += strf(", p99 {}", format_duration(*steps.p99_ns));
  if (const auto& counts = steps.counts) {
    text += strf("; per step {}, {}", format_plural(static_cast<std::uint64_t>(counts->launches), "launch"),
                 format_plural(static_cast<std::uint64_t>(counts->waits), "wait"));
    if (counts->copied_bytes > 0) text += strf(", {} copied", format_bytes(counts->copied_bytes));
  }
  if (steps.is_judged && detail == Detail::kFull) text += "; totals are over these steps";
  block.add(Need::kLow, "Steps", text);
  block.add(Need::kHigh, "Unsure", steps.doubt);
  block.add(Need::kLeast, "Untraced", untraced);
  block.add(Need::kMiddling, "Loops", loops_phrase(steps));

  // On one screen, only what a user would have noticed.
  const Nanos least_ns = detail == Detail::kFull ? 0 : std::max(steps.median_ns, steps.warm_up_ns / 50);
  std::vector<std::string> costs, events;
  for (const auto& [kind, ns, advice] : steps.one_time) {
    if (ns > least_ns) costs.push_back(strf("{} {}", cost_phrase(kind), format_duration(ns)));
  }
  block.add(Need::kLeast, "Warm-up", join(costs, " · "));
  for (const OneTimeCost& cost : steps.one_time) block.add(Need::kLeast, "", cost.advice);
  events.reserve(steps.one_offs.size());
  for (const auto& [kind, after_step, extra_ns] : steps.one_offs)
    events.push_back(
        strf("{} {} after step {}", cost_phrase(kind), format_duration(extra_ns), format_count(after_step)));
  block.add(Need::kLeast, "Left out", join(events, " · "));
}

}  // namespace hotwarp::report
