#include "measure/loops/stack_walk.hpp"

#include <algorithm>
#include <span>

namespace hotwarp::measure {

StackWalk::StackWalk(const SiteIndex& sites, const LaunchSequence& sequence)
    : sites_(sites), sequence_(sequence), nodes_(1 + sites.tree().size() + sequence.place_sites.size()) {
  list_visits();
  for (const Visit& visit : visits_) add_node(leaf(visit.place), sequence.place_sites[visit.place] + 1);
  std::vector<bool> is_left_out(sequence.place_sites.size());
  for (Index place = 0; place < sequence.place_sites.size(); ++place) {
    // A wait that comes only now and then would make many iterations look like one.
    is_left_out[place] = nodes_[leaf(place)].launches == 0 && is_in_branch(place);
    const SiteFacts& below = sites.facts(sequence.place_sites[place]);
    for (const Index node : stack_of(place)) {
      Node& fork = nodes_[nodes_[node].parent];
      const SiteFacts& above = sites.facts(nodes_[node].parent - 1);
      fork.calls_back |= above.line != below.line || above.module_call != below.module_call;
      fork.launches += nodes_[leaf(place)].launches;
    }
  }
  std::erase_if(visits_, [&](const Visit& visit) { return is_left_out[visit.place]; });
  find_cycles();
}

// The backward pass only mirrors the forward one, and other threads load data or do the same as this one.
bool StackWalk::is_walked(Index launch) const {
  return sequence_.threads[launch] == thread_ && (sequence_.launches[launch].work & Launch::kAutograd) == 0 &&
         sequence_.place_sites[sequence_.place(launch)] != kNoIndex;
}

void StackWalk::list_visits() {
  std::vector<Index> launches(1 + std::ranges::max(sequence_.threads));
  for (Index i = 0; i < sequence_.launches.size(); ++i) {
    thread_ = sequence_.threads[i];
    launches[thread_] += is_walked(i) ? 1 : 0;
  }
  thread_ = static_cast<std::uint16_t>(std::ranges::max_element(launches) - launches.begin());
  visits_.reserve(launches[thread_] + sequence_.waits.size());
  auto wait = sequence_.waits.begin();
  for (Index i = 0; i < sequence_.launches.size(); ++i) {
    for (; wait != sequence_.waits.end() && wait->next_launch == i; ++wait) {
      if (wait->thread == thread_) visits_.push_back({i, wait->place});
    }
    if (!is_walked(i)) continue;
    visits_.push_back({i, sequence_.place(i)});
    ++nodes_[leaf(sequence_.place(i))].launches;
  }
}

void StackWalk::add_node(Index node, Index parent) {
  for (; node != 0 && nodes_[node].parent == kNoIndex; node = parent) {
    Node& own = nodes_[node];
    if (!is_leaf(node)) parent = sites_.tree().caller_of(node - 1) + 1, read_source(node);
    own.parent = parent;
    std::vector<Index>& siblings = nodes_[parent].children;
    siblings.push_back(node);
    own.unit = own.blocks == nullptr ? node : *std::ranges::find_if(siblings, [&](Index other) {
      return nodes_[other].blocks == own.blocks && frame(other).function == frame(node).function;
    });
  }
}

void StackWalk::read_source(Index node) {
  const Frame& own = frame(node);
  const auto text = sites_.tree().sources.find(own.file);
  if (text == sites_.tree().sources.end() || own.line == 0) return;
  if (own.kind == Frame::Kind::kNative && !sites_.is_users(node - 1)) return;  // Older traces hold Kokkos's files.
  const auto [entry, is_new] = files_.try_emplace(own.file);
  if (is_new) entry->second = source_blocks(own.file, text->second);
  if (!entry->second) return;
  const std::vector<SourceBlock>& blocks = *(nodes_[node].blocks = &*entry->second);
  std::vector<Index>& around = nodes_[node].around;
  for (Index i = 0; i < blocks.size(); ++i) {
    if (blocks[i].holds(own.line)) around.push_back(i);
    if (blocks[i].holds(own.line) && blocks[i].kind == SourceBlock::Kind::kFunction) around.assign(1, i);
  }
  // A lambda or a comprehension has the line of the statement that calls it, whose blocks are the caller's.
  if (own.kind == Frame::Kind::kPython && own.function.ends_with('>') && own.function != "<module>")
    nodes_[node].blocks = nullptr, around.clear();
}

std::vector<Index> StackWalk::stack_of(Index place) const {
  std::vector<Index> stack;
  for (Index node = leaf(place); nodes_[node].parent != kNoIndex; node = nodes_[node].parent) stack.push_back(node);
  std::ranges::reverse(stack);
  return stack;
}

// Within the innermost loop around it.
bool StackWalk::is_in_branch(Index place) const {
  bool is_in_it = false;
  for (const Index node : stack_of(place)) {
    for (const Index number : nodes_[node].around) {
      if (block(node, number).kind != SourceBlock::Kind::kFunction)
        is_in_it = block(node, number).kind == SourceBlock::Kind::kBranch;
    }
  }
  return is_in_it;
}

void StackWalk::find_cycles() {
  // Of each stack, only the nodes at which others part from it matter.
  std::vector<std::vector<Index>> forks_of(sequence_.place_sites.size());
  for (Index place = 0; place < forks_of.size(); ++place) {
    for (const Index node : stack_of(place)) {
      if (is_leaf(node) || nodes_[nodes_[node].parent].children.size() > 1) forks_of[place].push_back(node);
    }
  }
  std::span<const Index> before;
  auto pause = sequence_.pauses.begin();
  for (Visit& visit : visits_) {
    for (; pause != sequence_.pauses.end() && pause->end <= sequence_.launches[visit.launch].start; ++pause)
      before = {};
    const std::span<const Index> forks = forks_of[visit.place];
    auto fork = std::mismatch(forks.begin(), forks.end() - 1, before.begin(), before.end()).first;
    if (!before.empty()) visit.cycle = take(*fork++);
    // A pause ends anywhere in an iteration. A path that began there would seem to be another cycle.
    for (; before.empty() && fork != forks.end(); ++fork) {
      is_on_path(*fork) ? nodes_[nodes_[*fork].parent].path.resize(nodes_[*fork].path_index + 1) : void(take(*fork));
    }
    for (; fork != forks.end(); ++fork) nodes_[nodes_[*fork].parent].path.clear(), take(*fork);
    before = forks;
  }
}

bool StackWalk::is_on_path(Index node) const {
  const std::vector<Index>& path = nodes_[nodes_[node].parent].path;
  return nodes_[node].path_index < path.size() && path[nodes_[node].path_index] == node;
}

// Returns the cycle that this closes, if it does.
Index StackWalk::take(Index node) {
  Node& own = nodes_[node];
  std::vector<Index>& path = nodes_[own.parent].path;
  if (!is_on_path(node)) {
    own.path_index = path.size();
    path.push_back(node);
    return kNoIndex;
  }
  const auto round = std::span(path).subspan(own.path_index);
  const auto written = std::find_if(own.around.rbegin(), own.around.rend(), [&](Index number) {
    return block(node, number).kind == SourceBlock::Kind::kLoop && std::ranges::all_of(round, [&](Index other) {
             return nodes_[other].unit == own.unit && block(node, number).holds(frame(other).line);
           });
  });
  if (written == own.around.rend()) {
    nodes_[own.unit].is_header = true;
    for (const Index other : round) put_under(nodes_[other].unit, own.unit);
  }
  path.resize(own.path_index + 1);
  return cycle(own.unit, written == own.around.rend() ? kNoIndex : *written);
}

void StackWalk::put_under(Index unit, Index header) {
  if (nodes_[unit].header != kNoIndex) return;
  for (Index outer = header; outer != kNoIndex; outer = nodes_[outer].header) {
    if (outer == unit) return;
  }
  nodes_[unit].header = header;
}

Index StackWalk::cycle(Index unit, Index block) {
  return cycles_.get({unit, block}, [&] { return cycle_count_++; });
}

bool StackWalk::stands_alone(Index node) const {
  const Node& own = nodes_[node];
  const auto is_branch = [&](Index number) { return block(node, number).kind == SourceBlock::Kind::kBranch; };
  const auto scope = std::find_if_not(own.around.rbegin(), own.around.rend(), is_branch);
  return std::ranges::none_of(nodes_[own.parent].children, [&](Index other) {
    return other != node && nodes_[other].unit == own.unit && nodes_[other].launches > 0 &&
           (scope == own.around.rend() || block(node, *scope).holds(frame(other).line)) &&
           std::ranges::all_of(nodes_[other].around, [&](Index number) {
             return !is_branch(number) || block(node, number).holds(frame(node).line);
           });
  });
}

bool StackWalk::has_loop_after(Index node, std::uint32_t line) const {
  const Node& own = nodes_[node];
  std::uint32_t end = ~0U, skipped = 0;
  if (!own.around.empty() && block(node, own.around.front()).kind == SourceBlock::Kind::kFunction)
    end = block(node, own.around.front()).last_line;
  for (const SourceBlock& later : *own.blocks) {
    if (later.first_line <= std::max(line, skipped) || later.first_line > end) continue;
    if (later.kind == SourceBlock::Kind::kLoop) return true;
    if (later.kind == SourceBlock::Kind::kFunction) skipped = later.last_line;
  }
  return false;
}

}  // namespace hotwarp::measure
