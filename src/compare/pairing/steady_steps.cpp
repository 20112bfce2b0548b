#include "compare/pairing/steady_steps.hpp"

#include <algorithm>
#include <cmath>

#include "base/statistics.hpp"
#include "compare/pairing/kernel_matching.hpp"
#include "measure/loops/step_choice.hpp"

namespace hotwarp::compare {
namespace {

// A period of a run.
struct Level {
  const Period* period;
  const SourceLocation* source;  // Null unless stacks show it.
  double in_tables;              // How many the steady steps hold.
  double in_run;                 // With those of the warm-up.
};

// The first is the one that is judged. A change may make a solver's iterations cheaper and more, so that is never a
// loop within the program's own step, even if the user chose it.
std::vector<Level> levels_of(const Analysis& run, const SteadyState& state) {
  const auto steps = static_cast<double>(state.steps);
  const double all = steps + static_cast<double>(state.warm_up_steps + state.untraced_steps + state.one_offs.size());
  const auto source_of = [](const LoopStats& loop) { return loop.source ? &*loop.source : nullptr; };
  std::vector<Level> levels{{&state, state.loop ? source_of(run.loops[*state.loop]) : nullptr, steps, all}};
  for (const LoopStats& loop : state.nested) {
    const double in_step = ratio(state.mean_ns, loop.mean_ns);
    levels.push_back({&loop, source_of(loop), steps * in_step, all * in_step});
    if (in_step < 1 && state.default_loop && run.loops[*state.default_loop].block_ns == loop.block_ns)
      std::swap(levels.front(), levels.back());
  }
  return levels;
}

// Its line moves with every edit.
bool are_one_loop(const std::string& a, const SourceLocation* at_a, const std::string& b, const SourceLocation* at_b) {
  return a == b && at_a != nullptr && at_b != nullptr && at_a->function == at_b->function && at_a->text == at_b->text;
}

// Warm-up takes a few steps more on one side, and a cut in mid-step loses one.
bool are_about_equal(double a, double b) {
  constexpr double kAboutEqual = 0.8;
  return std::min(a, b) >= kAboutEqual * std::max(a, b);
}

// Much of both sides' time is in kernels that a step launches equally often. A step of a launch or two shows nothing by
// that, since twice as many of them may as well be twice the work.
bool do_the_same_work(const std::vector<KernelPair>& kernels, const Level& a, const Level& b) {
  constexpr double kFewestLaunches = 3, kMuch = 0.25;
  double launches = 0, all_a = 0, all_b = 0, same_a = 0, same_b = 0;
  for (const auto& [before, after, evidence] : kernels) {
    const double a_ns = before != nullptr ? static_cast<double>(before->time.total_ns) : 0;
    const double b_ns = after != nullptr ? static_cast<double>(after->time.total_ns) : 0;
    all_a += a_ns;
    all_b += b_ns;
    if (before == nullptr || after == nullptr) continue;
    const double per_step = ratio(before->launches, a.in_tables);
    if (!are_about_equal(per_step, ratio(after->launches, b.in_tables))) continue;
    launches += per_step;
    same_a += a_ns;
    same_b += b_ns;
  }
  return std::round(launches) >= kFewestLaunches && std::min(ratio(same_a, all_a), ratio(same_b, all_b)) >= kMuch;
}

// A window holds any number of steps. Periods of one program differ severalfold, so their sizes can pair them.
bool launch_about_as_much(const std::vector<KernelPair>& kernels, const Level& a, const Level& b) {
  constexpr double kFewestLaunches = 3, kAlike = 2;
  double in_a = 0, in_b = 0;
  for (const auto& [before, after, evidence] : kernels) {
    in_a += before != nullptr ? ratio(before->launches, a.in_tables) : 0;
    in_b += after != nullptr ? ratio(after->launches, b.in_tables) : 0;
  }
  const auto [fewer, more] = std::minmax(in_a, in_b);
  return more < kFewestLaunches ? are_about_equal(fewer, more) : more < kAlike * fewer;
}

}  // namespace

std::optional<SteadyPair> pair_steady_steps(const Analysis& baseline, const Analysis& candidate) {
  if (!baseline.steady_state || !candidate.steady_state) return std::nullopt;
  const SteadyState &before = *baseline.steady_state, &after = *candidate.steady_state;
  if (before.source == StepSource::kTimers && after.source == StepSource::kTimers && baseline.timers &&
      candidate.timers) {
    return SteadyPair{before,
                      after,
                      {"frame", static_cast<double>(baseline.timers->frames),
                       static_cast<double>(candidate.timers->frames), false, true}};
  }
  if (!before.is_judged || !after.is_judged) return std::nullopt;

  const std::vector<KernelPair> kernels = match_kernels(before.tables.kernels, after.tables.kernels);
  const bool has_window = baseline.provenance().capture_range == CaptureRange::kWindow ||
                          candidate.provenance().capture_range == CaptureRange::kWindow;
  const auto correspond = [&](const Level& a, const Level& b) {
    const std::string& name = a.period->name;
    const bool is_users_step =
        !name.empty() && name == b.period->name && (measure::is_named_as_step(name) || name == baseline.range);
    const bool are_as_many = has_window ? launch_about_as_much(kernels, a, b) : are_about_equal(a.in_run, b.in_run);
    return is_users_step || are_one_loop(name, a.source, b.period->name, b.source) || are_as_many ||
           do_the_same_work(kernels, a, b);
  };
  const std::vector<Level> as = levels_of(baseline, before), bs = levels_of(candidate, after);
  const auto pair = [&](const Level& a, const Level& b) {
    const std::string& name = a.period->name;
    const bool is_marked = !name.empty() && name == b.period->name && before.source != StepSource::kStacks;
    return SteadyPair{*a.period, *b.period, {is_marked ? name : "step", a.in_tables, b.in_tables, !is_marked, true}};
  };
  for (const Level& b : bs) {
    if (correspond(as.front(), b)) return pair(as.front(), b);
  }
  for (const Level& a : as) {
    if (correspond(a, bs.front())) return pair(a, bs.front());
  }
  return std::nullopt;
}

std::vector<LoopChange> inner_loop_changes(const Analysis& baseline, const Analysis& candidate,
                                           const SteadyPair& steps) {
  const auto within = [](const Analysis& run, const Period& step) {
    const SteadyState& state = *run.steady_state;
    std::vector<LoopStats> loops = state.nested;
    if (state.loop && state.is_chosen) loops.push_back(run.loops[*state.loop]);
    std::erase_if(loops, [&](const LoopStats& loop) { return loop.mean_ns >= step.mean_ns; });
    std::ranges::stable_sort(loops, std::greater(), &LoopStats::mean_ns);
    return loops;
  };
  const std::vector<LoopStats> before = within(baseline, steps.baseline), after = within(candidate, steps.candidate);
  std::vector<LoopChange> changes;
  for (std::size_t i = 0; i < std::min(before.size(), after.size()) && before[i].name == after[i].name; ++i) {
    changes.push_back({after[i].name,
                       after[i].source,
                       {before[i].per_parent, after[i].per_parent},
                       {static_cast<double>(before[i].mean_ns), static_cast<double>(after[i].mean_ns)}});
  }
  return changes;
}

OneTimeChange one_time_change(const SteadyState& baseline, const SteadyState& candidate, double step_delta_ns) {
  OneTimeChange change{{baseline.one_time_ns(), candidate.one_time_ns()}};
  const double extra_ns = change.time_ns.delta().value_or(0);
  if (extra_ns > 0 && step_delta_ns < 0) change.repaid_after_steps = std::ceil(extra_ns / -step_delta_ns);
  return change;
}

}  // namespace hotwarp::compare
