#include "measure/loops/turns.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/statistics.hpp"

namespace hotwarp::measure {
namespace {

using TurnKind = Turn::Kind;
constexpr double kStalled = 3;  // Times the usual turn.

// The median of a figure over the steady turns. A few thousand, spread over the run, stand for them all.
template <class Figure>
double typical(const std::vector<Turn>& turns, Figure figure) {
  constexpr std::size_t kEnough = 2000;
  std::vector<double> values;
  std::uint64_t random = 1;  // A fixed stride could fall in with an outer period.
  for (std::size_t i = 0; i < turns.size(); i += 1 + (random >> 33U) % (2 * turns.size() / kEnough + 1)) {
    random = random * 6364136223846793005 + 1;
    if (turns[i].kind == TurnKind::kSteady) values.push_back(figure(turns[i]));
  }
  return values.empty() ? 0 : quantile(values, 0.5);
}

void time_turns(const LaunchSequence& sequence, const TimeSet* clock, Loop& loop) {
  constexpr std::size_t kLullsToGoBy = 101;
  const std::vector<Launch>& launches = sequence.launches;
  std::vector<Turn>& turns = loop.turns;
  turns.back().is_last = true;
  loop.launches = loop.gpu_ns = loop.updates = loop.alike = 0;
  loop.is_usual.clear();
  Nanos done = -kLatestTime;
  std::vector<Nanos> lulls_ns;
  for (std::size_t i = 0; i < turns.size(); ++i) {
    Turn& turn = turns[i] = {Span(turns[i])};
    if (turn.first > 0) done = std::max(done, launches[turn.first - 1].end);
    turn.host_start = loop.marks.empty() ? launches[turn.first].start : loop.marks[i].start;
    turn.when.start = std::max(turn.host_start, done);
    if (i > 0 && !turns[i - 1].is_last) {
      if (i + kLullsToGoBy >= turns.size()) lulls_ns.push_back(turn.when.start - done);
      turns[i - 1].when.end = turn.when.start;
    }
    done = std::max(turn.when.start, loop.marks.empty() ? -kLatestTime : loop.marks[i].end);
    for (Index at = turn.first; at < turn.end; ++at) {
      done = std::max(done, launches[at].end);
      turn.gpu_ns += launches[at].gpu_ns;
      turn.work |= launches[at].work;
      loop.updates += (launches[at].work & Launch::kUpdate) != 0 ? 1 : 0;
    }
    turn.when.end = done;
    loop.launches += turn.size();
    loop.gpu_ns += turn.gpu_ns;
  }
  // The other turns include the lull before the next, so a last one gets the usual lull.
  std::ranges::sort(lulls_ns);
  const Nanos lull_ns = lulls_ns.empty() ? 0 : lulls_ns[(lulls_ns.size() - 1) / 2];
  for (Turn& turn : turns) {
    turn.ns = static_cast<float>(clock != nullptr ? clock->within(turn.when)
                                                  : turn.when.duration() + (turn.is_last ? lull_ns : 0));
  }
}

// A turn is unlike the others if it lacks much that is usual, or has much that is rare, as an evaluation is.
void compare_contents(const LaunchSequence& sequence, Loop& loop) {
  constexpr double kMostTurns = 0.6;  // Clearly over half, so that what comes every other turn is not usual.
  constexpr double kLeastUsual = 0.75, kMostRare = 0.35;
  // Where the loop is a fact, so are its branches, and only a seldom taken one makes another kind of turn.
  const double rare = loop.origin == StepSource::kStacks ? 0.25 : kMostTurns;
  std::vector<Index> turns_with(sequence.place_count()), seen_in(turns_with.size(), kNoIndex);
  std::vector<Turn>& turns = loop.turns;
  for (Index i = 0; i < turns.size(); ++i) {
    for (Index at = turns[i].first; at < turns[i].end; ++at)
      turns_with[sequence.place(at)] += std::exchange(seen_in[sequence.place(at)], i) != i ? 1 : 0;
  }
  for (const Index count : turns_with) loop.is_usual.push_back(ratio(count, turns.size()) >= kMostTurns);
  const auto usual = static_cast<double>(std::count(loop.is_usual.begin(), loop.is_usual.end(), true));
  const double fewest = rare * static_cast<double>(turns.size());
  std::ranges::fill(seen_in, kNoIndex);
  for (Index i = 0; i < turns.size(); ++i) {
    double present = 0, unusual = 0;
    for (Index at = turns[i].first; at < turns[i].end; ++at) {
      const Index place = sequence.place(at);
      unusual += turns_with[place] < fewest ? 1 : 0;
      present += loop.is_usual[place] && std::exchange(seen_in[place], i) != i ? 1 : 0;
    }
    // One odd launch, such as a loss that is read back, does not make another kind of turn.
    turns[i].lacks_usual = present < kLeastUsual * usual;
    if (turns[i].lacks_usual || unusual > std::max(1.0, kMostRare * turns[i].size())) turns[i].kind = TurnKind::kUnlike;
  }
}

void mark_cut_turns(const LaunchSequence& sequence, Loop& loop) {
  std::vector<Turn>& turns = loop.turns;
  const auto cut = [](Turn& turn) { turn.kind = TurnKind::kUnlike, turn.is_cut = true; };
  for (const Interval untimed : sequence.untimed) {
    auto turn = std::ranges::partition_point(turns, [&](const Turn& one) { return one.host_start < untimed.start; });
    if (turn != turns.begin()) {
      const Turn& before = turn[-1];
      // A last turn is over when its range is, or when something else has been launched.
      const bool was_over = loop.marks.empty() ? before.end < sequence.first_from(untimed.start)
                                               : loop.marks[turn - turns.begin() - 1].end < untimed.start;
      if (!before.is_last || !was_over) --turn;
    }
    // A range that opened in a pause begins at its end.
    for (; turn != turns.end() && turn->host_start <= untimed.end; ++turn) cut(*turn);
  }
  if (!loop.marks.empty() || turns.size() < 2) return;
  // The trace may begin or end in mid-turn.
  const auto is_shortest = [&](const Turn& turn) {
    return std::ranges::count_if(turns, [&](const Turn& one) { return one.size() <= turn.size(); }) == 1;
  };
  const bool is_guess = loop.origin == StepSource::kInferred;
  if (Turn& last = turns.back();
      last.end == sequence.launches.size() && (is_guess ? last.size() < turns.rbegin()[1].size() : is_shortest(last)))
    cut(last);
  if (!is_guess && turns.front().first == 0 && is_shortest(turns.front())) cut(turns.front());
}

// Sizes that vary fill a range. Where a gap of a factor of two or more divides the GPU's work, there are two kinds. In
// a loop that is a fact, more launches are only more turns of a loop within it, so the work of a launch is what counts.
void mark_other_kinds(Loop& loop) {
  constexpr int kBinsPerOctave = 2, kBins = 64 * kBinsPerOctave;
  constexpr double kNoticeable = 0.25;  // Of a turn. Microseconds in a host-bound turn make no other kind.
  const auto bin_of = [](double ns) {
    return std::clamp(static_cast<int>(kBinsPerOctave * std::log2(1 + ns)), 0, kBins - 1);
  };
  const double launches = typical(loop.turns, [](const Turn& turn) { return turn.size(); });
  const auto work = [&](const Turn& turn) {
    return turn.gpu_ns * (loop.origin == StepSource::kStacks ? ratio(launches, turn.size()) : 1);
  };
  const double usual_ns = typical(loop.turns, work), whole_ns = typical(loop.turns, [](auto&turn) { return turn.ns; });
  const auto is_near = [&](const Turn& turn) { return work(turn) < 2 * usual_ns && 2 * work(turn) > usual_ns; };
  std::array<bool, kBins + 2 * kBinsPerOctave + 1> is_used{};
  for (int bin = bin_of(usual_ns / 2); bin <= bin_of(2 * usual_ns); ++bin) is_used.at(bin) = true;
  for (const Turn& turn : loop.turns) {
    if (turn.kind == TurnKind::kSteady && !is_near(turn)) is_used.at(bin_of(work(turn))) = true;
  }
  int low = bin_of(usual_ns), high = low;
  while (is_used.at(high + 1) || is_used.at(high + 2)) ++high;
  while (low > 1 && (is_used.at(low - 1) || is_used.at(low - 2))) --low;
  for (Turn& turn : loop.turns) {
    if (is_near(turn) || std::abs(work(turn) - usual_ns) < kNoticeable * whole_ns) continue;
    if (bin_of(work(turn)) < low || bin_of(work(turn)) > high) turn.kind = TurnKind::kUnlike;
  }
}

// A loader's batches come in bursts, and its queue fills during the warm-up or a pause. So only whole cycles, from one
// stall to another, show the pace that it keeps.
void keep_whole_bursts(std::vector<Turn>& turns) {
  constexpr double kMuch = 0.25;  // Of the time. With less, a part of a cycle hardly moves the mean.
  const double usual_ns = typical(turns, [](const Turn& turn) { return turn.ns; });
  const auto is_stall = [&](const Turn& turn) {
    return turn.kind == TurnKind::kSteady && turn.ns - turn.gpu_ns > kStalled * usual_ns;
  };
  std::vector<bool> is_kept(turns.size());
  double all_ns = 0, stalled_ns = 0, cycles = 0;
  for (std::size_t i = 0, since = 0; i < turns.size(); ++i) {
    if (turns[i].is_cut) since = 0;
    if (turns[i].kind == TurnKind::kSteady) all_ns += turns[i].ns;
    if (!is_stall(turns[i])) continue;
    if (since > 0) ++cycles, stalled_ns += turns[i].ns;
    for (; since > 0 && since <= i; ++since) is_kept[since] = true;
    since = i + 1;
  }
  if (cycles + 1 < kFewestToRecur || stalled_ns < kMuch * all_ns) return;
  // A queue holds a few cycles' batches. After a longer calm, the stalls are only a phase of the run.
  constexpr double kMostQueuedCycles = 4;
  const double cycle = ratio(std::ranges::count(is_kept, true), cycles);
  double calm = 0;
  for (std::size_t i = 0; i < turns.size(); ++i) {
    calm = is_kept[i] || turns[i].is_cut ? 0 : calm + 1;
    if (calm > kMostQueuedCycles * cycle) return;
  }
  for (std::size_t i = 0; i < turns.size(); ++i) {
    if (!is_kept[i] && turns[i].kind == TurnKind::kSteady) turns[i].kind = TurnKind::kUnlike, turns[i].is_cut = true;
  }
}

}  // namespace

void mark_slow_turns(std::vector<Turn>& turns) {
  constexpr double kWarming = 1.3;  // Over the usual time; less is noise.
  const auto is_steady = [](const Turn& turn) { return turn.kind == TurnKind::kSteady; };
  const auto all = static_cast<std::size_t>(std::count_if(turns.begin(), turns.end(), is_steady));
  // Of two, the first may be a warm-up for the second.
  const double usual_ns = all == 2 ? std::find_if(turns.rbegin(), turns.rend(), is_steady)->ns
                                   : typical(turns, [](const Turn& turn) { return turn.ns; });
  const double usual_gpu_ns = typical(turns, [](const Turn& turn) { return turn.gpu_ns; });
  const double usual_launches = typical(turns, [](const Turn& turn) { return turn.size(); });
  const auto expected_ns = [&](const Turn& turn) {  // A turn with more to do may take longer.
    return usual_ns * std::max({1.0, ratio(turn.gpu_ns, usual_gpu_ns), ratio(turn.size(), usual_launches)});
  };
  // The GPU too is slower at first, while its clocks and caches warm up. Work that shrinks over the whole run is not.
  const auto quick =
      std::ranges::find_if(turns, [&](const Turn& turn) { return is_steady(turn) && turn.ns <= kWarming * usual_ns; });
  const bool settles_soon = 4 * static_cast<std::size_t>(std::count_if(turns.begin(), quick, is_steady)) <= all;
  std::size_t spare = all / 2, settled = 0;
  constexpr double kPastTheTail = 2;
  std::vector<Turn*> stalls;
  std::vector<double> tail_ns;
  for (Turn& turn : turns) {
    if (!is_steady(turn)) continue;
    // A stall right after the first quick turns is still warm-up, such as the capture of a graph.
    const bool is_early = settled == 0 || (settled < kFewestToRecur && turn.ns > kStalled * expected_ns(turn));
    const bool is_warming = settled == 0 && settles_soon && turn.size() <= usual_launches;
    if (is_early && spare > 0 && turn.ns > kWarming * (is_warming ? usual_ns : expected_ns(turn))) {
      turn.kind = TurnKind::kSlow;
      --spare;
      continue;
    }
    ++settled;
    if (turn.ns > kStalled * expected_ns(turn)) {
      stalls.push_back(&turn);
    } else if (turn.ns > kPastTheTail * expected_ns(turn)) {
      tail_ns.push_back(turn.ns);
    }
  }
  // Stalls that keep coming, such as a loader's, are part of the steady state, and so is the tail of a wide spread.
  // One that dwarfs them is not.
  std::sort(stalls.begin(), stalls.end(), [](const Turn* a, const Turn* b) { return a->ns > b->ns; });
  const double least_ns = stalls.size() >= kFewestToRecur    ? kStalled * stalls[kFewestToRecur - 1]->ns
                          : tail_ns.size() >= kFewestToRecur ? kPastTheTail * std::ranges::max(tail_ns)
                                                             : 0;
  for (std::size_t i = 0; i < std::min({stalls.size(), kFewestToRecur - 1, spare}); ++i) {
    if (stalls[i]->ns > least_ns) stalls[i]->kind = TurnKind::kSlow;
  }
}

bool measure_turns(const LaunchSequence& sequence, const TimeSet* clock, Loop& loop) {
  std::vector<Turn>& turns = loop.turns;
  time_turns(sequence, clock, loop);
  compare_contents(sequence, loop);
  mark_cut_turns(sequence, loop);
  mark_other_kinds(loop);
  double whole = 0, whole_launches = 0, launches = 0;
  for (const Turn& turn : turns) {
    if (!turn.is_cut) ++whole, whole_launches += turn.size();
    loop.alike += turn.kind == TurnKind::kSteady ? 1 : 0;
    launches += turn.kind == TurnKind::kSteady ? turn.size() : 0;
  }
  // A guess takes three turns, or two of too many launches to be alike by chance.
  constexpr double kManyLaunches = 16;
  const double fewest = loop.origin != StepSource::kInferred ? 0 : launches >= 2 * kManyLaunches ? 2 : 3;
  if (loop.origin == StepSource::kInferred && 2 * launches < whole_launches) return false;
  if (loop.alike < fewest || 2 * loop.alike < whole) {
    if (loop.origin != StepSource::kStacks) return false;
    for (Turn& turn : turns) turn.kind = turn.is_cut ? TurnKind::kUnlike : TurnKind::kSteady;
    loop.alike = whole;
  }
  mark_slow_turns(turns);
  keep_whole_bursts(turns);
  const double usual_launches = typical(turns, [](const Turn& turn) { return turn.size(); });
  double steady = 0, steady_ns = 0;
  loop.evenness = 1;
  for (const Turn& turn : turns) {
    if (turn.kind != TurnKind::kSteady) continue;
    ++steady, steady_ns += turn.ns;
    loop.evenness -= ratio(std::abs(turn.size() - usual_launches), launches);
  }
  loop.steady_ns = ratio(steady_ns, steady) * loop.alike;
  return steady_ns > 0 || loop.origin == StepSource::kStacks;
}

}  // namespace hotwarp::measure
