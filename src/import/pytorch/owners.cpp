#include "import/pytorch/owners.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

namespace hotwarp::import {

namespace {

using Votes = std::map<Index, std::uint64_t>;  // By process.

Index most_voted(const Votes& votes) {
  const auto best = std::max_element(votes.begin(), votes.end(), [](auto a, auto b) { return a.second < b.second; });
  return best == votes.end() ? kNoIndex : best->first;
}

// For each row, the one process that has its `key`, if there is one.
template <class Key>
std::vector<Index> owners_by_key(const Evidence& evidence, Key Evidence::Row::*key) {
  std::map<Key, Index> known;
  for (Index process = 0; process < evidence.processes.size(); ++process) {
    const auto [entry, is_new] = known.try_emplace(evidence.processes[process].*key, process);
    if (!is_new || entry->first.empty()) entry->second = kNoIndex;
  }
  std::vector<Index> owners;
  owners.reserve(evidence.rows.size());
  for (const Evidence::Row& row : evidence.rows) owners.push_back(known.try_emplace(row.*key, kNoIndex).first->second);
  return owners;
}

std::size_t count_processes(const std::vector<Index>& owners) {
  std::set<Index> distinct(owners.begin(), owners.end());
  return distinct.size() - distinct.count(kNoIndex);
}

// Empty unless the file is one whole trace after another.
std::vector<Index> owners_by_place(const Evidence& evidence) {
  if (evidence.is_interleaved) return {};
  std::vector<Votes> votes(evidence.rows.size());
  for (const EventPlace& event : evidence.events) {
    if (event.follows != kNoIndex && event.is_work) ++votes[event.row][event.follows];
  }
  std::vector<Index> of_rows(votes.size());
  std::transform(votes.begin(), votes.end(), of_rows.begin(), most_voted);
  // A trace may start with a kernel, which then follows the wrong process. Its row tells better, unless ranks share
  // rows, as they do when each sees only its own device.
  const bool has_own_rows = count_processes(of_rows) == evidence.processes.size();
  std::vector<Index> owners;
  owners.reserve(evidence.events.size());
  for (const EventPlace& event : evidence.events) {
    const Index owner = has_own_rows && event.is_work ? of_rows[event.row] : event.follows;
    owners.push_back(owner == kNoIndex ? 0 : owner);
  }
  return count_processes(owners) == evidence.processes.size() ? owners : std::vector<Index>();
}

// Rows go to the process that made most of their calls. Among equals, they pair up in the order of their ids.
class LaunchMatcher {
 public:
  explicit LaunchMatcher(const Evidence& evidence) : evidence_(evidence), rows_(evidence.rows.size()) {
    for (Index process = 0; process < evidence.processes.size(); ++process) {
      for (const std::uint32_t correlation : evidence.processes[process].launches) {
        launchers_[correlation].push_back(process);
      }
    }
    for (const EventPlace& event : evidence.events) {
      for (const Index process : launchers_[event.correlation]) ++rows_[event.row].votes[process];
    }
    std::set<Index> taken;
    for (const Index row : in_order_of_id(evidence.rows)) choose(rows_[row], taken);
  }

  Index owner_of(const EventPlace& event, std::uint64_t& guessed) {
    const std::vector<Index>& launchers = launchers_[event.correlation];
    const Choice& row = rows_[event.row];
    if (launchers.size() == 1) return launchers.front();
    guessed += event.is_work && (row.is_tied || row.owner == kNoIndex) ? 1 : 0;
    return row.owner == kNoIndex && event.is_work ? processes_.front() : row.owner;
  }

 private:
  struct Choice {
    Votes votes;
    Index owner = kNoIndex;
    bool is_tied = false;
  };

  template <class Item>
  static std::vector<Index> in_order_of_id(const std::vector<Item>& items) {
    std::vector<Index> order(items.size());
    std::iota(order.begin(), order.end(), 0);
    const auto id = [&](Index at) {
      return std::pair<std::size_t, std::string_view>(items[at].pid.size(), items[at].pid);
    };
    std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return id(a) < id(b); });
    return order;
  }

  void choose(Choice& row, std::set<Index>& taken) const {
    if (row.votes.empty()) return;
    const std::uint64_t most = row.votes.at(most_voted(row.votes));
    std::vector<Index> best;
    std::copy_if(processes_.begin(), processes_.end(), std::back_inserter(best),
                 [&](Index process) { return row.votes.contains(process) && row.votes.at(process) == most; });
    const auto free = std::find_if(best.begin(), best.end(), [&](Index process) { return !taken.contains(process); });
    row.owner = free == best.end() ? best.front() : *free;
    row.is_tied = best.size() > 1;
    taken.insert(row.owner);
  }

  const Evidence& evidence_;
  const std::vector<Index> processes_ = in_order_of_id(evidence_.processes);
  std::map<std::uint32_t, std::vector<Index>> launchers_;
  std::vector<Choice> rows_;
};

}  // namespace

bool Evidence::has_one_pid_a_rank() const {
  const std::vector<Index> owners = owners_by_key(*this, &Row::pid);
  return std::all_of(events.begin(), events.end(),
                     [&](const EventPlace& event) { return !event.is_work || owners[event.row] != kNoIndex; });
}

Owners find_owners(const Evidence& evidence) {
  Owners owners{std::vector<Index>(evidence.events.size())};
  if (evidence.processes.size() == 1) return owners;
  const std::vector<Index> named = evidence.has_one_pid_a_rank() ? owners_by_key(evidence, &Evidence::Row::pid)
                                                                 : owners_by_key(evidence, &Evidence::Row::tag);
  const std::vector<Index> placed = owners_by_place(evidence);
  std::optional<LaunchMatcher> matcher;
  for (std::size_t at = 0; at < evidence.events.size(); ++at) {
    Index& owner = owners.of_events[at] = named[evidence.events[at].row];
    if (owner == kNoIndex && !placed.empty()) owner = placed[at];
    if (owner != kNoIndex) continue;
    if (!matcher) matcher.emplace(evidence);
    owner = matcher->owner_of(evidence.events[at], owners.guessed);
  }
  return owners;
}

}  // namespace hotwarp::import
