#include "measure/loops/iterations.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/statistics.hpp"

namespace hotwarp::measure {
namespace {

using IterationKind = Iteration::Kind;
constexpr double kStalled = 3;  // Times the usual iteration.

// The median of a figure over the steady iterations. A few thousand, spread over the run, stand for them all.
template <class Figure>
double typical(const std::vector<Iteration>& iterations, Figure figure) {
  constexpr std::size_t kEnough = 2000;
  std::vector<double> values;
  std::uint64_t random = 1;  // A fixed stride could fall in with an outer period.
  for (std::size_t i = 0; i < iterations.size(); i += 1 + (random >> 33U) % (2 * iterations.size() / kEnough + 1)) {
    random = random * 6364136223846793005 + 1;
    if (iterations[i].kind == IterationKind::kSteady) values.push_back(figure(iterations[i]));
  }
  return values.empty() ? 0 : quantile(values, 0.5);
}

void time_iterations(const LaunchSequence& sequence, const TimeSet* clock, Loop& loop) {
  constexpr std::size_t kGapsToGoBy = 101;
  const std::vector<Launch>& launches = sequence.launches;
  std::vector<Iteration>& iterations = loop.iterations;
  iterations.back().is_last = true;
  loop.launches = loop.gpu_ns = loop.updates = loop.alike = 0;
  loop.is_usual.clear();
  Nanos done = -kLatestTime;
  std::vector<Nanos> gaps_ns;
  for (std::size_t i = 0; i < iterations.size(); ++i) {
    Iteration& iteration = iterations[i] = {Span(iterations[i])};
    if (iteration.first > 0) done = std::max(done, launches[iteration.first - 1].end);
    iteration.host_start = loop.marks.empty() ? launches[iteration.first].start : loop.marks[i].start;
    iteration.when.start = std::max(iteration.host_start, done);
    if (i > 0 && !iterations[i - 1].is_last) {
      if (i + kGapsToGoBy >= iterations.size()) gaps_ns.push_back(iteration.when.start - done);
      iterations[i - 1].when.end = iteration.when.start;
    }
    done = std::max(iteration.when.start, loop.marks.empty() ? -kLatestTime : loop.marks[i].end);
    for (Index at = iteration.first; at < iteration.end; ++at) {
      done = std::max(done, launches[at].end);
      iteration.gpu_ns += launches[at].gpu_ns;
      iteration.work |= launches[at].work;
      loop.updates += (launches[at].work & Launch::kUpdate) != 0 ? 1 : 0;
    }
    iteration.when.end = done;
    loop.launches += iteration.size();
    loop.gpu_ns += iteration.gpu_ns;
  }
  // The other iterations include the gap before the next, so a last one gets the usual gap.
  std::ranges::sort(gaps_ns);
  const Nanos gap_ns = gaps_ns.empty() ? 0 : gaps_ns[(gaps_ns.size() - 1) / 2];
  for (Iteration& iteration : iterations) {
    iteration.ns = static_cast<float>(clock != nullptr ? clock->within(iteration.when)
                                                       : iteration.when.duration() + (iteration.is_last ? gap_ns : 0));
  }
}

// An iteration is unlike the others if it lacks much that is usual, or has much that is rare, as an evaluation is.
void compare_contents(const LaunchSequence& sequence, Loop& loop) {
  constexpr double kMostIterations = 0.6;  // Clearly over half, so that what comes every other iteration is not usual.
  constexpr double kLeastUsual = 0.75, kMostRare = 0.35;
  // A loop that stacks show may have branches, and only a seldom taken one makes another kind of iteration.
  const double rare = loop.origin == StepSource::kStacks ? 0.25 : kMostIterations;
  std::vector<Index> iterations_with(sequence.place_count()), seen_in(iterations_with.size(), kNoIndex);
  std::vector<Iteration>& iterations = loop.iterations;
  for (Index i = 0; i < iterations.size(); ++i) {
    for (Index at = iterations[i].first; at < iterations[i].end; ++at)
      iterations_with[sequence.place(at)] += std::exchange(seen_in[sequence.place(at)], i) != i ? 1 : 0;
  }
  for (const Index count : iterations_with) loop.is_usual.push_back(ratio(count, iterations.size()) >= kMostIterations);
  const auto usual = static_cast<double>(std::count(loop.is_usual.begin(), loop.is_usual.end(), true));
  const double fewest = rare * static_cast<double>(iterations.size());
  std::ranges::fill(seen_in, kNoIndex);
  for (Index i = 0; i < iterations.size(); ++i) {
    double present = 0, unusual = 0;
    for (Index at = iterations[i].first; at < iterations[i].end; ++at) {
      const Index place = sequence.place(at);
      unusual += iterations_with[place] < fewest ? 1 : 0;
      present += loop.is_usual[place] && std::exchange(seen_in[place], i) != i ? 1 : 0;
    }
    // One odd launch, such as a loss that is read back, does not make another kind of iteration.
    iterations[i].lacks_usual = present < kLeastUsual * usual;
    if (iterations[i].lacks_usual || unusual > std::max(1.0, kMostRare * iterations[i].size()))
      iterations[i].kind = IterationKind::kUnlike;
  }
}

void mark_cut_iterations(const LaunchSequence& sequence, Loop& loop) {
  std::vector<Iteration>& iterations = loop.iterations;
  const auto cut = [](Iteration& iteration) { iteration.kind = IterationKind::kUnlike, iteration.is_cut = true; };
  for (const Interval untimed : sequence.untimed) {
    auto iteration =
        std::ranges::partition_point(iterations, [&](const Iteration& one) { return one.host_start < untimed.start; });
    if (iteration != iterations.begin()) {
      const Iteration& before = iteration[-1];
      // A last iteration is over when its range is, or when something else has been launched.
      const bool was_over = loop.marks.empty() ? before.end < sequence.first_from(untimed.start)
                                               : loop.marks[iteration - iterations.begin() - 1].end < untimed.start;
      if (!before.is_last || !was_over) --iteration;
    }
    // A range that opened in a pause begins at its end.
    for (; iteration != iterations.end() && iteration->host_start <= untimed.end; ++iteration) cut(*iteration);
  }
  if (!loop.marks.empty() || iterations.size() < 2) return;
  // The trace may begin or end in the middle of one.
  const auto is_shortest = [&](const Iteration& iteration) {
    return std::ranges::count_if(iterations, [&](const Iteration& one) { return one.size() <= iteration.size(); }) == 1;
  };
  const bool is_guess = loop.origin == StepSource::kInferred;
  if (Iteration& last = iterations.back(); last.end == sequence.launches.size() &&
                                           (is_guess ? last.size() < iterations.rbegin()[1].size() : is_shortest(last)))
    cut(last);
  if (!is_guess && iterations.front().first == 0 && is_shortest(iterations.front())) cut(iterations.front());
}

// Sizes that vary fill a range. Where a gap of a factor of two or more divides the GPU's work, there are two kinds. In
// a loop that stacks show, more launches are only more iterations of a loop within it, so the work of a launch is what
// counts.
void mark_other_kinds(Loop& loop) {
  constexpr int kBinsPerOctave = 2, kBins = 64 * kBinsPerOctave;
  constexpr double kNoticeable = 0.25;  // Of an iteration. Microseconds in a host-bound one make no other kind.
  const auto bin_of = [](double ns) {
    return std::clamp(static_cast<int>(kBinsPerOctave * std::log2(1 + ns)), 0, kBins - 1);
  };
  const double launches = typical(loop.iterations, [](const Iteration& iteration) { return iteration.size(); });
  const auto work = [&](const Iteration& iteration) {
    return iteration.gpu_ns * (loop.origin == StepSource::kStacks ? ratio(launches, iteration.size()) : 1);
  };
  const double usual_ns = typical(loop.iterations, work),
               whole_ns = typical(loop.iterations, [](auto&iteration) { return iteration.ns; });
  const auto is_near = [&](const Iteration& iteration) {
    return work(iteration) < 2 * usual_ns && 2 * work(iteration) > usual_ns;
  };
  std::array<bool, kBins + 2 * kBinsPerOctave + 1> is_used{};
  for (int bin = bin_of(usual_ns / 2); bin <= bin_of(2 * usual_ns); ++bin) is_used.at(bin) = true;
  for (const Iteration& iteration : loop.iterations) {
    if (iteration.kind == IterationKind::kSteady && !is_near(iteration)) is_used.at(bin_of(work(iteration))) = true;
  }
  int low = bin_of(usual_ns), high = low;
  while (is_used.at(high + 1) || is_used.at(high + 2)) ++high;
  while (low > 1 && (is_used.at(low - 1) || is_used.at(low - 2))) --low;
  for (Iteration& iteration : loop.iterations) {
    if (is_near(iteration) || std::abs(work(iteration) - usual_ns) < kNoticeable * whole_ns) continue;
    if (bin_of(work(iteration)) < low || bin_of(work(iteration)) > high) iteration.kind = IterationKind::kUnlike;
  }
}

// A loader's batches come in bursts, and its queue fills during the warm-up or a pause. So only whole cycles, from one
// stall to another, show the pace that it keeps.
void keep_whole_bursts(std::vector<Iteration>& iterations) {
  constexpr double kMuch = 0.25;  // Of the time. With less, a part of a cycle hardly moves the mean.
  const double usual_ns = typical(iterations, [](const Iteration& iteration) { return iteration.ns; });
  const auto is_stall = [&](const Iteration& iteration) {
    return iteration.kind == IterationKind::kSteady && iteration.ns - iteration.gpu_ns > kStalled * usual_ns;
  };
  std::vector<bool> is_kept(iterations.size());
  double all_ns = 0, stalled_ns = 0, cycles = 0;
  for (std::size_t i = 0, since = 0; i < iterations.size(); ++i) {
    if (iterations[i].is_cut) since = 0;
    if (iterations[i].kind == IterationKind::kSteady) all_ns += iterations[i].ns;
    if (!is_stall(iterations[i])) continue;
    if (since > 0) ++cycles, stalled_ns += iterations[i].ns;
    for (; since > 0 && since <= i; ++since) is_kept[since] = true;
    since = i + 1;
  }
  if (cycles + 1 < kFewestToRecur || stalled_ns < kMuch * all_ns) return;
  // A queue holds a few cycles' batches. After a longer calm, the stalls are only a phase of the run.
  constexpr double kMostQueuedCycles = 4;
  const double cycle = ratio(std::ranges::count(is_kept, true), cycles);
  double calm = 0;
  for (std::size_t i = 0; i < iterations.size(); ++i) {
    calm = is_kept[i] || iterations[i].is_cut ? 0 : calm + 1;
    if (calm > kMostQueuedCycles * cycle) return;
  }
  for (std::size_t i = 0; i < iterations.size(); ++i) {
    if (!is_kept[i] && iterations[i].kind == IterationKind::kSteady)
      iterations[i].kind = IterationKind::kUnlike, iterations[i].is_cut = true;
  }
}

}  // namespace

void mark_slow_iterations(std::vector<Iteration>& iterations) {
  constexpr double kWarming = 1.3;  // Over the usual time; less is noise.
  const auto is_steady = [](const Iteration& iteration) { return iteration.kind == IterationKind::kSteady; };
  const auto all = static_cast<std::size_t>(std::count_if(iterations.begin(), iterations.end(), is_steady));
  // Of two, the first may be a warm-up for the second.
  const double usual_ns = all == 2 ? std::find_if(iterations.rbegin(), iterations.rend(), is_steady)->ns
                                   : typical(iterations, [](const Iteration& iteration) { return iteration.ns; });
  const double usual_gpu_ns = typical(iterations, [](const Iteration& iteration) { return iteration.gpu_ns; });
  const double usual_launches = typical(iterations, [](const Iteration& iteration) { return iteration.size(); });
  const auto expected_ns = [&](const Iteration& iteration) {  // An iteration with more to do may take longer.
    return usual_ns * std::max({1.0, ratio(iteration.gpu_ns, usual_gpu_ns), ratio(iteration.size(), usual_launches)});
  };
  // The GPU too is slower at first, while its clocks and caches warm up. Work that shrinks over the whole run is not.
  const auto quick = std::ranges::find_if(iterations, [&](const Iteration& iteration) {
    return is_steady(iteration) && iteration.ns <= kWarming * usual_ns;
  });
  const bool settles_soon = 4 * static_cast<std::size_t>(std::count_if(iterations.begin(), quick, is_steady)) <= all;
  std::size_t spare = all / 2, settled = 0;
  constexpr double kPastTheTail = 2;
  std::vector<Iteration*> stalls;
  std::vector<double> tail_ns;
  for (Iteration& iteration : iterations) {
    if (!is_steady(iteration)) continue;
    // A stall right after the first quick iterations is still warm-up, such as the capture of a graph.
    const bool is_early =
        settled == 0 || (settled < kFewestToRecur && iteration.ns > kStalled * expected_ns(iteration));
    const bool is_warming = settled == 0 && settles_soon && iteration.size() <= usual_launches;
    if (is_early && spare > 0 && iteration.ns > kWarming * (is_warming ? usual_ns : expected_ns(iteration))) {
      iteration.kind = IterationKind::kSlow;
      --spare;
      continue;
    }
    ++settled;
    if (iteration.ns > kStalled * expected_ns(iteration)) {
      stalls.push_back(&iteration);
    } else if (iteration.ns > kPastTheTail * expected_ns(iteration)) {
      tail_ns.push_back(iteration.ns);
    }
  }
  // Stalls that keep coming, such as a loader's, are part of the steady state, and so is the tail of a wide spread.
  // One that dwarfs them is not.
  std::sort(stalls.begin(), stalls.end(), [](const Iteration* a, const Iteration* b) { return a->ns > b->ns; });
  const double least_ns = stalls.size() >= kFewestToRecur    ? kStalled * stalls[kFewestToRecur - 1]->ns
                          : tail_ns.size() >= kFewestToRecur ? kPastTheTail * std::ranges::max(tail_ns)
                                                             : 0;
  for (std::size_t i = 0; i < std::min({stalls.size(), kFewestToRecur - 1, spare}); ++i) {
    if (stalls[i]->ns > least_ns) stalls[i]->kind = IterationKind::kSlow;
  }
}

bool measure_iterations(const LaunchSequence& sequence, const TimeSet* clock, Loop& loop) {
  std::vector<Iteration>& iterations = loop.iterations;
  time_iterations(sequence, clock, loop);
  compare_contents(sequence, loop);
  mark_cut_iterations(sequence, loop);
  mark_other_kinds(loop);
  double whole = 0, whole_launches = 0, launches = 0;
  for (const Iteration& iteration : iterations) {
    if (!iteration.is_cut) ++whole, whole_launches += iteration.size();
    loop.alike += iteration.kind == IterationKind::kSteady ? 1 : 0;
    launches += iteration.kind == IterationKind::kSteady ? iteration.size() : 0;
  }
  // A guess takes three iterations, or two of too many launches to be alike by chance.
  constexpr double kManyLaunches = 16;
  const double fewest = loop.origin != StepSource::kInferred ? 0 : launches >= 2 * kManyLaunches ? 2 : 3;
  if (loop.origin == StepSource::kInferred && 2 * launches < whole_launches) return false;
  if (loop.alike < fewest || 2 * loop.alike < whole) {
    if (loop.origin != StepSource::kStacks) return false;
    for (Iteration& iteration : iterations)
      iteration.kind = iteration.is_cut ? IterationKind::kUnlike : IterationKind::kSteady;
    loop.alike = whole;
  }
  mark_slow_iterations(iterations);
  keep_whole_bursts(iterations);
  const double usual_launches = typical(iterations, [](const Iteration& iteration) { return iteration.size(); });
  double steady = 0, steady_ns = 0;
  loop.evenness = 1;
  for (const Iteration& iteration : iterations) {
    if (iteration.kind != IterationKind::kSteady) continue;
    ++steady, steady_ns += iteration.ns;
    loop.evenness -= ratio(std::abs(iteration.size() - usual_launches), launches);
  }
  loop.steady_ns = ratio(steady_ns, steady) * loop.alike;
  return steady_ns > 0 || loop.origin == StepSource::kStacks;
}

}  // namespace hotwarp::measure
