#include "import/text/launches/quoted_launches.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace hotwarp::import {

namespace {

struct Excerpt {
  std::list<LaunchDraft>::iterator launch;
  std::vector<std::pair<const std::string*, double>> values = {};  // The launches of one text share their names.
  bool is_folded = false;

  void read_values() {
    values.clear();
    launch->metrics().for_each([&](const std::string& name, double value) { values.emplace_back(&name, value); });
    std::sort(values.begin(), values.end(), [](auto a, auto b) { return std::less<>()(a.first, b.first); });
  }
};
using Passage = std::vector<Excerpt>;

enum class Likeness { kNone, kPossible, kCertain };

Likeness likeness(const Excerpt& a, const Excerpt& b) {
  // Durations are multiples of 32 ns, so short launches often tie. If three more counters tie, it is not by chance.
  constexpr std::size_t kConvincing = 4;
  if (!a.launch->may_be(*b.launch)) return Likeness::kNone;
  std::size_t common = 0, measured = 0;
  bool share_duration = false;
  auto theirs = b.values.begin();
  for (const auto& [name, value] : a.values) {
    while (theirs != b.values.end() && std::less<>()(theirs->first, name)) ++theirs;
    if (theirs == b.values.end() || theirs->first != name) continue;
    if (theirs->second != value) return Likeness::kNone;
    ++common;
    measured += starts_with_any(*name, {"launch__", "device__"}) ? 0 : 1;
    share_duration |= *name == metric::kDuration.name;
  }
  if (share_duration) return measured >= kConvincing ? Likeness::kCertain : Likeness::kPossible;
  return common > 0 && common == std::min(a.values.size(), b.values.size()) ? Likeness::kPossible : Likeness::kNone;
}

// Results that may tie by chance count as quoted only if all of one passage is in the other.
void fold_passage(Passage& earlier, Passage& later) {
  struct Match {
    Excerpt *first, *again;
    Likeness likeness;
  };
  std::vector<Match> matches;
  std::vector<bool> is_matched(earlier.size());
  for (Excerpt& again : later) {
    for (std::size_t at = 0; at < earlier.size() && !again.is_folded; ++at) {
      const Likeness found = is_matched[at] || earlier[at].is_folded ? Likeness::kNone : likeness(earlier[at], again);
      if (found == Likeness::kNone) continue;
      is_matched[at] = true;
      matches.push_back({&earlier[at], &again, found});
      break;
    }
  }
  const bool is_whole = matches.size() == std::min(earlier.size(), later.size());
  for (const Match& match : matches) {
    if (!is_whole && match.likeness != Likeness::kCertain) continue;
    match.first->launch->absorb(std::move(*match.again->launch));
    match.first->read_values();
    match.again->is_folded = true;
  }
}

}  // namespace

std::size_t fold_quoted_launches(std::list<LaunchDraft>& launches) {
  constexpr std::size_t kMostInWriteUp = 2000;  // More are a log, and comparing every pair would be slow.
  const std::size_t before = launches.size();
  if (before == 0 || before > kMostInWriteUp || launches.front().origin.passage == launches.back().origin.passage) {
    return 0;
  }
  std::map<std::uint64_t, Passage> passages;
  for (auto launch = launches.begin(); launch != launches.end(); ++launch) {
    passages[launch->origin.passage].emplace_back(Excerpt{launch}).read_values();
  }
  for (auto later = passages.begin(); later != passages.end(); ++later) {
    for (auto earlier = passages.begin(); earlier != later; ++earlier) fold_passage(earlier->second, later->second);
    for (const Excerpt& excerpt : later->second) {
      if (excerpt.is_folded) launches.erase(excerpt.launch);
    }
  }
  return before - launches.size();
}

}  // namespace hotwarp::import
