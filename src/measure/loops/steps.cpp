#include "measure/loops/steps.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <span>
#include <tuple>
#include <utility>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "measure/loops/frame_times.hpp"
#include "measure/loops/iterations.hpp"
#include "measure/loops/loop_tree.hpp"
#include "measure/loops/periods.hpp"
#include "measure/loops/serving.hpp"
#include "measure/loops/step_choice.hpp"

namespace hotwarp::measure {

namespace {

// Findings about the steps stand for the run only if the steps are most of it.
constexpr double kLeastCoveredPct = 75;
// Less than this is a loop in passing, or luck, and the run is one in which nothing repeats.
constexpr double kMentionedPct = 10, kMentionedLaunches = 32;

SteadyState state_of(const std::string& name, const std::vector<Iteration>& iterations) {
  std::vector<double> times = times_of(iterations, Iteration::Kind::kSteady);
  SteadyState state{period_of(name, times)};
  for (const auto& [figure, share] :
       {std::pair{&state.min_ns, 0.0}, {&state.p10_ns, 0.1}, {&state.p90_ns, 0.9}, {&state.max_ns, 1.0}})
    *figure = to_nanos(quantile(times, share));
  while (iterations[state.warm_up_steps].kind != Iteration::Kind::kSteady) ++state.warm_up_steps;
  return state;
}

// Work that comes between two runs of the loop is an iteration of another kind.
std::vector<Iteration> with_work_between(const Loop& loop, const LaunchSequence& sequence, bool serves) {
  std::vector<Iteration> iterations;
  iterations.reserve(loop.iterations.size() + std::ranges::count(loop.iterations, true, &Iteration::is_last));
  for (const Iteration& iteration : loop.iterations) {
    if (!iterations.empty() && iterations.back().end < iteration.first) {
      Iteration between{{iterations.back().end, iteration.first},
                        Iteration::Kind::kUnlike,
                        iterations.back().is_cut && iteration.is_cut};
      between.host_start = sequence.launches[between.first].start;
      between.when = {iterations.back().when.end, iteration.when.start};
      Nanos done = between.when.start, longest_gap_ns = 0;
      for (const Launch& launch : std::span(sequence.launches).subspan(between.first, between.size())) {
        longest_gap_ns = std::max(longest_gap_ns, launch.start - done);
        done = std::max(done, launch.end);
        between.gpu_ns += launch.gpu_ns, between.work |= launch.work;
      }
      longest_gap_ns = std::max(longest_gap_ns, between.when.end - done);
      between.ns = static_cast<float>(between.when.duration() - (serves ? longest_gap_ns : 0));
      iterations.push_back(between);
    }
    if (!iterations.empty() || iteration.kind != Iteration::Kind::kUnlike) iterations.push_back(iteration);
  }
  while (iterations.back().kind == Iteration::Kind::kUnlike) iterations.pop_back();
  return iterations;
}

// A server's loop has several kinds of step, or is seen to wait for the network. Its long gaps are no part of a step.
bool leave_out_waiting(Loop& loop, const View& timeline, const SiteIndex& sites, const LaunchSequence& sequence) {
  const auto is_other = [](const Iteration& one) {
    return one.kind == Iteration::Kind::kUnlike && !one.is_cut && one.lacks_usual;
  };
  const bool has_kinds =
      !loop.marks.empty() && std::cmp_greater_equal(std::ranges::count_if(loop.iterations, is_other), kFewestToRecur);
  const auto listens =
      sites.within(R"(/(selectors|socket|socketserver)\.py:|/(asyncio|zmq)/[^:]*:.*(select|poll|recv))");
  std::vector<Nanos> listening;
  for (const HostSample& sample : timeline.samples) {
    if (listens(sample.site) && sites.facts(sample.site).phase != Phase::kData) listening.push_back(sample.time);
  }
  if (!has_kinds && listening.empty()) return false;
  bool has_waited = false;
  for (std::size_t i = 0; i < loop.iterations.size(); ++i) {
    Iteration& iteration = loop.iterations[i];
    if (iteration.size() == 0 || iteration.is_last) continue;
    const Nanos done = std::max(sequence.launches[iteration.end - 1].end, loop.marks.empty() ? 0 : loop.marks[i].end);
    const auto heard = std::ranges::lower_bound(listening, done);
    iteration.is_last = (has_kinds && iteration.when.end - done > done - iteration.when.start) ||
                        (heard != listening.end() && *heard < iteration.when.end);
    has_waited |= iteration.is_last;
  }
  return has_waited;
}

// A loader's workers fill their queue while the tracer detaches, so the steps just after that are too quick.
bool waits_for_workers(const View& timeline, const SiteIndex& sites, const TimeSet& steps) {
  constexpr double kLeastShare = 0.05;  // The error that an untraced step may have anyway.
  const auto is_awaiting = sites.awaiting_workers();
  Nanos waited_ns = 0;
  for (const Interval step : steps.intervals()) {
    for (const SampledTime& one : sampled_times(timeline, step))
      waited_ns += is_awaiting(one.site) ? one.duration() : 0;
  }
  return ratio(waited_ns, steps.duration()) > kLeastShare;
}

void list_interruptions(const std::vector<Iteration>& iterations, const OneTimeCosts& costs,
                        const std::string& other_name, SteadyState& state) {
  constexpr std::size_t kMostListed = 8;
  std::vector<OneOff> other_work;
  std::uint64_t steps = 0;
  for (std::size_t i = state.warm_up_steps; i < iterations.size(); ++i) {
    const Iteration& iteration = iterations[i];
    steps += iteration.kind == Iteration::Kind::kSteady ? 1 : 0;
    if (iteration.kind == Iteration::Kind::kSteady || iteration.is_cut) continue;
    const CostKind kind = costs.kind_of(iteration.when);
    if (iteration.kind == Iteration::Kind::kSlow || kind != CostKind::kPause) {
      if (state.one_offs.empty() || state.one_offs.back().after_step != steps || state.one_offs.back().kind != kind)
        state.one_offs.push_back({kind, steps, 0});
      state.one_offs.back().extra_ns += std::max<Nanos>(0, to_nanos(iteration.ns) - state.median_ns);
    } else if (!other_work.empty() && other_work.back().after_step == steps) {
      other_work.back().extra_ns += to_nanos(iteration.ns);
    } else {
      other_work.push_back({CostKind::kOtherWork, steps, to_nanos(iteration.ns)});
    }
  }
  if (other_work.size() >= kFewestToRecur) {
    std::vector<double> times(other_work.size());
    std::transform(other_work.begin(), other_work.end(), times.begin(), [](const OneOff& one) { return one.extra_ns; });
    state.other_kinds.push_back(period_of(other_name, std::move(times)));
  } else {
    state.one_offs.insert(state.one_offs.end(), other_work.begin(), other_work.end());
  }
  std::stable_sort(state.one_offs.begin(), state.one_offs.end(),
                   [](auto& a, auto& b) { return a.extra_ns > b.extra_ns; });
  state.one_offs.resize(std::min(state.one_offs.size(), kMostListed), {});
}

// Work before the steps is one-time if the process was mostly preparing then. If the GPU was kept at it, it is work
// that the steps do not cover, such as the forward pass before the layers of a single backward pass.
double covered_pct(const std::vector<Iteration>& iterations, const LaunchSequence& sequence,
                   const OneTimeCosts& costs) {
  constexpr Nanos kLongPauseNs = 5'000'000;
  const std::vector<Launch>& launches = sequence.launches;
  const Iteration &first = iterations.front(), &last = iterations.back();
  Tally alike, unlike;
  double gpu_ns = 0, unlike_gpu_ns = 0;
  for (const Iteration& one : iterations) {
    const bool is_alike = one.kind != Iteration::Kind::kUnlike;
    if (!is_alike && (one.is_cut || costs.kind_of(one.when) != CostKind::kPause)) continue;
    (is_alike ? alike : unlike) += {1, to_nanos(one.ns)};
    (is_alike ? gpu_ns : unlike_gpu_ns) += one.gpu_ns;
  }

  double before_ns = 0, after_ns = 0, results_ns = 0, paused_ns = 0;
  for (Index i = 0; i < launches.size(); ++i) {
    if (i < first.first && (launches[i].work & Launch::kFills) == 0) before_ns += launches[i].gpu_ns;
    if (i >= last.end) (launches[i].work == Launch::kReadsBack ? results_ns : after_ns) += launches[i].gpu_ns;
    if (i > 0 && i <= first.first && launches[i].start - launches[i - 1].end > kLongPauseNs)
      paused_ns += static_cast<double>(launches[i].start - launches[i - 1].end);
  }
  // Fetching the results is no more the program's work than uploading the inputs, unless it takes longer.
  if (results_ns > gpu_ns) after_ns += results_ns;
  // A cut in mid-step leaves a part of a step at each end.
  for (double* ns : {&before_ns, &after_ns}) *ns = std::max(0.0, *ns - ratio(gpu_ns, alike.count));
  const Interval before{launches.front().start, first.when.start};
  if (2 * (paused_ns + static_cast<double>(costs.preparing().within(before))) >
          static_cast<double>(before.duration()) &&
      before_ns < 10 * gpu_ns)
    before_ns = 0;
  const double of_work = ratio(gpu_ns, before_ns + gpu_ns + unlike_gpu_ns + after_ns);
  // What comes between nearly every two steps is half of the real step, however little the GPU does in it.
  const bool alternates = 2 * unlike.count >= alike.count;
  return 100 * std::min(of_work, alternates ? ratio(alike.total_ns, alike.total_ns + unlike.total_ns) : 1);
}

Interval time_on_host(const std::vector<Iteration>& iterations, std::size_t index, const LaunchSequence& sequence) {
  const Iteration& iteration = iterations[index];
  if (!iteration.is_last && index + 1 < iterations.size())
    return {iteration.host_start, iterations[index + 1].host_start};
  const Nanos next_launch =
      iteration.end < sequence.launches.size() ? sequence.launches[iteration.end].start : kLatestTime;
  return {iteration.host_start, std::min(iteration.when.end, next_launch)};
}

std::vector<TimedIteration> timed_iterations(const std::vector<Iteration>& iterations, const LaunchSequence& sequence) {
  std::vector<TimedIteration> timed;
  timed.reserve(iterations.size());
  for (std::size_t i = 0; i < iterations.size(); ++i)
    timed.push_back(
        {time_on_host(iterations, i, sequence), iterations[i].when, iterations[i].kind == Iteration::Kind::kSteady});
  return timed;
}

void find_windows(const std::vector<Iteration>& iterations, const LaunchSequence& sequence, FoundSteps& found) {
  double nearest_ns = HUGE_VAL;
  for (std::size_t i = 0; i < iterations.size(); ++i) {
    const Iteration& iteration = iterations[i];
    if (iteration.kind != Iteration::Kind::kSteady) continue;
    found.host.append(time_on_host(iterations, i, sequence));
    found.span.append(iteration.when);
    // From the middle of the run, where the view keeps every event.
    const double off_ns = std::abs(iteration.ns - static_cast<double>(found.state.median_ns));
    if (nearest_ns == HUGE_VAL || (2 * i >= iterations.size() && 2 * i < iterations.size() + 16 &&
                                   i + 1 < iterations.size() && off_ns < nearest_ns)) {
      found.typical = iteration.when;
      nearest_ns = 2 * i >= iterations.size() ? off_ns : HUGE_VAL;
    }
  }
}

// "step[EXTEND]" for a range "step[EXTEND bs=1]".
std::string other_kind_name(const Loop& step, const View& timeline) {
  static const Pattern kFields(R"( \w+=[^ \]]*)");
  for (std::size_t i = 0; i < step.marks.size(); ++i) {
    const std::string& name = timeline.range_names[step.marks[i].name];
    if (step.iterations[i].lacks_usual && !step.iterations[i].is_cut && name != step.name)
      return kFields.replace_all(name, "");
  }
  return "";
}

// `awaited` is what more of the run would have had to show. A range says itself what belongs to a step.
std::string doubt_about(const SteadyState& state, const std::string& awaited) {
  constexpr double kAbout = 0.05;  // The error that a step may have anyway.
  if (!awaited.empty()) return strf("The trace ended before it could show {}; --step-at settles the step.", awaited);
  double between_ns = 0;
  for (const Period& kind : state.other_kinds) between_ns += ratio(kind.steps, state.steps) * kind.mean_ns;
  if (ratio(between_ns, state.mean_ns) <= kAbout || state.source == StepSource::kNvtx) return "";
  return strf("If your own figure counts the work that recurs between the steps, it is {:.0f}% higher.",
              100 * ratio(between_ns, state.mean_ns));
}

// By the best fit; then the innermost of those that hold a line, and otherwise the one that takes longest.
Index loop_at(const std::vector<Loop>& tree, const std::string& step_at) {
  const auto merit = [&](const Loop& one) {
    const Loop::Fit fit = one.alike == 0 ? Loop::Fit::kNone : one.name == step_at ? Loop::Fit::kExact : one.fit;
    return std::tuple(fit, fit == Loop::Fit::kInside && one.source ? one.source->line : 0, one.iterations.size() > 1,
                      one.steady_ns);
  };
  const auto best = std::ranges::max_element(tree, {}, merit);
  const bool fits = !step_at.empty() && best != tree.end() && std::get<0>(merit(*best)) != Loop::Fit::kNone;
  return fits ? static_cast<Index>(best - tree.begin()) : kNoIndex;
}

class StepFinder {
 public:
  StepFinder(const Screened& run, const StepRequest& request)
      : timeline_(run.view.timeline),
        costs_(run.costs),
        request_(request),
        clock_(request.range.empty() ? nullptr : &run.view.scope.span) {}

  FoundLoops find(const StageTree& stages) && {
    if (sequence_.launches.size() < 2) return {};
    const auto choose_with = [&](std::vector<Loop> more) {
      std::ranges::move(tree_, std::back_inserter(more));
      tree_ = loop_tree(std::move(more), sequence_, clock_);
      return choose_step(tree_, {sequence_, timeline_.sites, costs_.preparing(), request_.range, clock_});
    };
    tree_ = loops_from_ranges(timeline_, stages, sequence_);
    StepChoice choice;
    if (!sequence_.places.empty()) choice = choose_with(loops_from_stacks(sites_, sequence_, request_.step_at));
    // Stacks may show no step, as when a loop's body is only a Sequential.
    if (choice.loop == kNoIndex && !choice.is_unfinished && loop_at(tree_, request_.step_at) == kNoIndex)
      choice = choose_with(loops_from_kernel_order(sequence_));
    const Index chosen = loop_at(tree_, request_.step_at);
    // A first step is warm-up. Only a range says that there was one before it.
    if (choice.loop != kNoIndex && sequence_.is_cut_off() && tree_[choice.loop].marks.empty() &&
        !choice.is_unfinished && tree_[choice.loop].iterations.size() <= 2)
      choice = {choice.loop, "the end of a second step", true};
    const bool has_default = choice.loop != kNoIndex && !choice.is_unfinished && tree_[choice.loop].alike > 0;
    const Index usual = has_default ? choice.loop : kNoIndex, step = chosen != kNoIndex ? chosen : usual;
    FoundLoops found{.ends_in_first_step = choice.is_unfinished && step == kNoIndex};
    if (!timeline_.whole.memory.empty()) found.iteration_starts = iteration_starts(step);
    if (step != kNoIndex) found.steps = describe(tree_[step], choice.trains, chosen != kNoIndex);
    if (found.steps || !choice.doubt.empty()) found.awaited = chosen != kNoIndex ? "" : choice.doubt;
    if (chosen == kNoIndex && !request_.step_at.empty()) found.awaited = strf("a loop at {}", request_.step_at);
    // The iterations of a loop within the first step were taken for those of the loop around it.
    if (found.ends_in_first_step && tree_[choice.loop].iterations.size() > 2) return found;
    std::vector<Index> numbers;
    found.loops = list_loops(tree_, found.steps ? step : kNoIndex, usual, numbers);
    for (Index i = 0; i < tree_.size() && request_.keeps_iterations; ++i) {
      if (numbers[i] != kNoIndex) found.iterations.push_back(timed_iterations(tree_[i].iterations, sequence_));
    }
    if (!found.steps) return found;
    SteadyState& state = found.steps->state;
    state.loop = numbers[step];
    if (has_default && numbers[usual] != kNoIndex) state.default_loop = numbers[usual];
    add_nested(step, numbers, found);
    state.doubt =
        doubt_about(state, sequence_.is_cut_off() && state.source != StepSource::kInferred ? found.awaited : "");
    return found;
  }

 private:
  // Of the step, and of the other loops that run a model, as an evaluation does. Layers pile up by design.
  std::vector<IterationStarts> iteration_starts(Index step) const {
    std::vector<IterationStarts> loops(1);
    for (Index i = 0; i < tree_.size(); ++i) {
      const Loop& loop = tree_[i];
      if (i != step && (loop.is_internal || loop.share_with(Launch::kModel) == 0 || is_within(i, step))) continue;
      IterationStarts& starts = i == step ? loops.front() : loops.emplace_back();
      starts.loop =
          loop.source ? strf("the loop at line {} of `{}`", loop.source->line, loop.source->function) : "the loop";
      for (const Iteration& iteration : loop.iterations) starts.times.push_back(iteration.host_start);
    }
    return loops;
  }

  // In most of its iterations, which an evaluation inside the training loop is not.
  bool is_within(Index inner, Index outer) const {
    if (outer == kNoIndex) return false;
    const Loop& loop = tree_[outer];
    return enclosure(loop, tree_[inner]) > 1 && loop.is_usual[sequence_.place(tree_[inner].iterations.front().first)];
  }

  std::optional<FoundSteps> describe(Loop& step, bool trains, bool is_chosen) {
    const bool waits = !trains && leave_out_waiting(step, timeline_, sites_, sequence_);
    if (waits) measure_iterations(sequence_, clock_, step);
    if (step.steady_ns <= 0) return std::nullopt;
    const bool generates = !trains && step.origin == StepSource::kStacks && step.share_with(Launch::kModel) > 0;
    std::vector<Iteration> iterations = with_work_between(step, sequence_, waits || generates);
    FoundSteps found{state_of(step.name, iterations)};
    SteadyState& state = found.state;
    state.source = step.is_librarys && !is_chosen ? StepSource::kInferred : step.origin;
    state.is_chosen = is_chosen;
    state.covered_pct = covered_pct(iterations, sequence_, costs_);
    const Interval warm_up{clock_ == nullptr ? start_of(timeline_) : clock_->intervals().front().start,
                           iterations[state.warm_up_steps].when.start};
    state.warm_up_ns = std::max<Nanos>(0, clock_ == nullptr ? warm_up.duration() : clock_->within(warm_up));
    if (clock_ == nullptr) state.one_time = costs_.divide(warm_up, state.median_ns);
    const bool prefills =
        generates && std::ranges::any_of(iterations, [](const Iteration& one) {
          return one.kind == Iteration::Kind::kUnlike && !one.is_cut && (one.work & Launch::kModel) != 0;
        });
    list_interruptions(iterations, costs_, prefills ? "prefill" : other_kind_name(step, timeline_), state);

    if (!trains) state.serving = find_serving(step, iterations, timeline_, sites_, sequence_);

    // An evaluation or a prefill does not make a step that is known any less the step.
    const bool is_guess = step.origin == StepSource::kInferred;
    const bool has_kinds = !state.other_kinds.empty() && !state.other_kinds.front().name.empty();
    state.is_judged = is_chosen || (trains && !is_guess) || has_kinds || state.covered_pct >= kLeastCoveredPct;
    if (!state.is_judged &&
        (state.covered_pct < kMentionedPct || (step.marks.empty() && step.launches < kMentionedLaunches)))
      return std::nullopt;
    if (!timeline_.calls.empty()) state.counts = count_in_iteration(timeline_, step.iterations);
    find_windows(iterations, sequence_, found);
    if (!waits_for_workers(timeline_, sites_, found.host))
      found.untraced = time_untraced_steps(timeline_, step.iterations);
    if (found.untraced) state.untraced_steps = found.untraced->steps;
    std::erase_if(iterations, [](const Iteration& one) { return one.is_cut; });
    found.chart = step_times(iterations);
    return found;
  }

  // The loops around the step, and then the longest within each.
  void add_nested(Index step, const std::vector<Index>& numbers, FoundLoops& found) const {
    std::vector<std::uint64_t> chain;
    for (auto outer = found.loops[numbers[step]].parent; outer; outer = found.loops[*outer].parent)
      chain.insert(chain.begin(), *outer);
    for (std::uint64_t i = 0, outer = numbers[step]; i < found.loops.size(); ++i) {
      if (found.loops[i].parent == outer) chain.push_back(outer = i);
    }
    for (const std::uint64_t number : chain) {
      Period& period = found.steps->state.nested.emplace_back(found.loops[number]);
      const Loop& loop = tree_[std::ranges::find(numbers, number) - numbers.begin()];
      if (!timeline_.calls.empty()) period.counts = count_in_iteration(timeline_, loop.iterations);
    }
  }

  const View& timeline_;
  const OneTimeCosts& costs_;
  const StepRequest& request_;
  const TimeSet* clock_;  // The time within the range, if one was asked for.
  SiteIndex sites_{timeline_};
  LaunchSequence sequence_{timeline_, sites_};
  std::vector<Loop> tree_;
};

}  // namespace

FoundLoops find_loops(const Screened& run, const StageTree& stages, const StepRequest& request) {
  return StepFinder(run, request).find(stages);
}

void add_timed_frames(const std::vector<Nanos>& frame_ns, ProcessReport& report) {
  std::vector<Iteration> iterations;
  for (const Nanos ns : frame_ns) {
    if (ns > 0) iterations.emplace_back().ns = static_cast<float>(ns);
  }
  if (iterations.size() < 2) return;
  mark_slow_iterations(iterations);
  SteadyState& state = report.steady_state.emplace(state_of("frame", iterations));
  state.source = StepSource::kTimers;
  state.loop = state.default_loop = 0;
  report.loops = {{state, state.source, {}, {}, iterations.size()}};
  add_loops_from_totals(report, report.loops);
  state.nested.assign(report.loops.begin() + 1, report.loops.end());
  std::uint64_t steps = 0;
  for (const Iteration& iteration : iterations) {
    if (iteration.kind == Iteration::Kind::kSteady) {
      ++steps;
    } else if (steps == 0) {
      state.warm_up_ns += to_nanos(iteration.ns);
    } else {
      state.one_offs.push_back({CostKind::kPause, steps, to_nanos(iteration.ns) - state.median_ns});
    }
  }
}

}  // namespace hotwarp::measure
