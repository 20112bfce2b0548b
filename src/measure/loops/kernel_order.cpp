// For inputs with no stacks: guesses loops from the order of the kernels' names.
#include <algorithm>
#include <bitset>
#include <cmath>
#include <map>
#include <utility>

#include "base/memo.hpp"
#include "base/statistics.hpp"
#include "measure/loops/loop.hpp"

namespace hotwarp::measure {
namespace {

// A launch by its name, alone or with what came before it on its thread.
struct Anchor {
  Index count = 0, first = 0, last = 0, gap = 0;
  double regularity = 0;  // The launches between its iterations, as far as each iteration is as long as the one before.

  void see(Index launch) {
    if (count++ == 0) first = last = launch;
    const Index before = std::exchange(gap, launch - std::exchange(last, launch));
    if (before > 0) regularity += std::min(gap, before) * (gap == before ? 1 : 0.9);
  }
};

class Anchors {
 public:
  explicit Anchors(const LaunchSequence& sequence)
      : sequence_(sequence), anchors_(2 * sequence.family_of_name.size()), pair_of_(sequence.launches.size()) {
    Memo<2, Index> pairs;
    std::vector<Index> before(1U << 16U, kNoIndex);
    for (Index i = 0; i < pair_of_.size(); ++i) {
      const Launch& launch = sequence.launches[i];
      pair_of_[i] = pairs.get({std::exchange(before[sequence.threads[i]], launch.name), launch.name}, [&] {
        anchors_.emplace_back();
        return static_cast<Index>(anchors_.size() - 1);
      });
      for_each_at(i, [&](Index anchor) { anchors_[anchor].see(i); });
    }
  }

  // For each rate of recurrence, the most regular anchor, and the best of those in another phase of the run.
  std::vector<std::vector<Index>> best_cuts() const {
    constexpr double kSameRate = 1.4;  // Under two, since a period may be twice another.
    constexpr std::size_t kPhases = 3;
    std::map<int, std::vector<Index>> by_rate;
    for (Index id = 0; id < anchors_.size(); ++id) {
      if (anchors_[id].count >= 2)
        by_rate[static_cast<int>(std::log(anchors_[id].count) / std::log(kSameRate))].push_back(id);
    }
    std::vector<Index> place(anchors_.size(), kNoIndex);
    std::vector<std::vector<Index>> cuts;
    for (auto& [rate, ids] : by_rate) {
      for (std::size_t phase = 0; phase < kPhases && !ids.empty(); ++phase) {
        const auto merit = [&](Index id) { return std::pair(anchors_[id].regularity, ~anchors_[id].first); };
        const Index best =
            *std::max_element(ids.begin(), ids.end(), [&](Index a, Index b) { return merit(a) < merit(b); });
        place[best] = static_cast<Index>(cuts.size());
        cuts.emplace_back().reserve(anchors_[best].count);
        std::erase_if(ids, [&, chosen = anchors_[best]](Index id) { return mostly_overlap(anchors_[id], chosen); });
      }
    }
    for (Index i = 0; i < pair_of_.size(); ++i) {
      for_each_at(i, [&](Index anchor) {
        if (place[anchor] != kNoIndex) cuts[place[anchor]].push_back(i);
      });
    }
    return cuts;
  }

 private:
  template <class Visit>
  void for_each_at(Index launch, Visit visit) const {
    const Launch& own = sequence_.launches[launch];
    // Each name has two anchors: any launch of it, and one that follows a wait. Those of pairs come after.
    visit(2 * own.name);
    if (own.follows_wait) visit(2 * own.name + 1);
    visit(pair_of_[launch]);
  }

  static bool mostly_overlap(const Anchor& a, const Anchor& b) {
    const Index from = std::max(a.first, b.first), to = std::min(a.last, b.last);
    return to > from && 2 * (to - from) > std::max(a.last - a.first, b.last - b.first);
  }

  const LaunchSequence& sequence_;
  std::vector<Anchor> anchors_;
  std::vector<Index> pair_of_;  // By launch.
};

// Long enough pieces of random launches hold the same kernels too, and so do the parts of one step. The iterations of a
// loop also launch them in the same order: most runs of six were there in the iteration before.
bool repeats_its_order(const LaunchSequence& sequence, const std::vector<Index>& firsts) {
  constexpr std::size_t kEnoughIterations = 64, kEnoughLaunches = 20'000, kRun = 6, kBits = 10, kSlotBits = 16;
  constexpr std::uint64_t kMix = 0x9E3779B97F4A7C15;
  constexpr double kMost = 0.6;
  std::map<std::uint16_t, std::uint64_t> history;  // By thread.
  using Runs = std::bitset<1U << kSlotBits>;       // By their hashes.
  Runs before, runs;
  std::map<std::pair<std::uint64_t, std::size_t>, double> words;  // Iterations, by their hash and their length.
  double seen = 0, seen_before = 0, iterations = 0, launches = 0;
  const std::size_t from = (firsts.size() - std::min(firsts.size(), kEnoughIterations)) / 2;
  for (std::size_t i = from; i < std::min(firsts.size(), from + kEnoughIterations) && seen < kEnoughLaunches; ++i) {
    const std::size_t end = i + 1 < firsts.size() ? firsts[i + 1] : 2 * firsts[i] - firsts[i - 1];
    std::uint64_t word = 0;
    for (Index at = firsts[i]; at < std::min({end, sequence.launches.size(), firsts[i] + kEnoughLaunches}); ++at) {
      std::uint64_t& run = history[sequence.threads[at]];
      run = ((run << kBits) + sequence.family(at) + 1) % (std::uint64_t{1} << kRun * kBits);
      runs.set(run * kMix >> (64 - kSlotBits));
      seen += i > from && at >= firsts[from] + kRun ? 1 : 0;
      seen_before += before[run * kMix >> (64 - kSlotBits)] ? 1 : 0;
      word = (word + sequence.family(at) + 1) * kMix;
    }
    ++iterations, ++words[{word, end - firsts[i]}], launches += static_cast<double>(end - firsts[i]);
    before = std::exchange(runs, {});
  }
  // One odd launch upsets every run in a short iteration, but leaves the other iterations the very same.
  return (seen > 0 && seen_before >= kMost * seen) || std::ranges::any_of(words, [&](const auto& word) {
           return word.second >= kMost * std::max(iterations, ratio(launches, word.first.second));
         });
}

}  // namespace

std::vector<Loop> loops_from_kernel_order(const LaunchSequence& sequence) {
  std::vector<Loop> loops;
  for (const std::vector<Index>& firsts : Anchors(sequence).best_cuts()) {
    if (!repeats_its_order(sequence, firsts)) continue;
    std::vector<Iteration>& iterations = loops.emplace_back().iterations;
    iterations.reserve(firsts.size());
    for (std::size_t i = 0; i + 1 < firsts.size(); ++i) iterations.push_back({{firsts[i], firsts[i + 1]}});
    // The last has no cut to end it, so it is taken to be as long as the one before.
    iterations.push_back(
        {{firsts.back(), std::min<Index>(sequence.launches.size(), firsts.back() + iterations.back().size())}});
  }
  return loops;
}

}  // namespace hotwarp::measure
