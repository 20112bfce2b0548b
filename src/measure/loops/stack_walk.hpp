// The stacks of all launches form a tree, and the launches walk it. Wherever the walk comes back to a branch that it
// took since it entered their fork, it has closed a cycle. That needs no order of lines or addresses, so it holds for
// optimised code too. The source, where the capture has it, then says which `for` that was.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/memo.hpp"
#include "measure/loops/launch_sequence.hpp"
#include "measure/loops/source_blocks.hpp"

namespace hotwarp::measure {

class StackWalk {
 public:
  // The root, then the sites, then the places, which are the leaves.
  struct Node {
    Index parent = kNoIndex, launches = 0;
    std::vector<Index> children, path;  // The second has those that the walk took, less the cycles that it closed.
    Index path_index = 0;               // Where it stands in its parent's path, if it does.
    const std::vector<SourceBlock>* blocks = nullptr;  // Of its file, if that was read.
    std::vector<Index> around;                         // The blocks that hold its line, outermost first.
    Index unit = kNoIndex;    // Stands for it in cycles. The lines of a function that was read share one.
    Index header = kNoIndex;  // Of the innermost cycle that it was on.
    bool is_header = false;
    bool calls_back = false;  // More of the user's code, or a model, lies below it.
  };
  // A launch, or a wait before one.
  struct Visit {
    Index launch, place, cycle = kNoIndex;
  };

  StackWalk(const SiteIndex& sites, const LaunchSequence& sequence);

  const std::vector<Visit>& visits() const { return visits_; }
  bool is_walked(Index launch) const;

  const Node& operator[](Index node) const { return nodes_[node]; }
  Index leaf(Index place) const { return 1 + sites_.tree().size() + place; }
  bool is_leaf(Index node) const { return node > sites_.tree().size(); }
  Index site(Index node) const { return is_leaf(node) ? nodes_[node].parent - 1 : node - 1; }
  const Frame& frame(Index node) const { return sites_.frame(site(node)); }
  const SourceBlock& block(Index node, Index number) const { return (*nodes_[node].blocks)[number]; }
  // From the outermost frame to the leaf. Empty for a place that was not visited.
  std::vector<Index> stack_of(Index place) const;

  // Numbers a loop under one stack: a unit, and the block that is the loop or kNoIndex for the cycle that it heads.
  Index cycle(Index unit, Index block);

  // Whether no other line of its loop, or of its function, launches each time that this one does. A new iteration
  // then shows only in that the function it calls starts over.
  bool stands_alone(Index node) const;
  // In the function of that node.
  bool has_loop_after(Index node, std::uint32_t line) const;

 private:
  void list_visits();
  void add_node(Index node, Index parent);
  void read_source(Index node);
  bool is_in_branch(Index place) const;
  void find_cycles();
  bool is_on_path(Index node) const;
  Index take(Index node);
  void put_under(Index unit, Index header);

  const SiteIndex& sites_;
  const LaunchSequence& sequence_;
  std::uint16_t thread_ = 0;
  std::vector<Node> nodes_;
  std::vector<Visit> visits_;
  std::map<std::string, std::optional<std::vector<SourceBlock>>> files_;
  Memo<2, Index> cycles_;
  Index cycle_count_ = 0;
};

}  // namespace hotwarp::measure
