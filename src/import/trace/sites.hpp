// The stacks in the tracer's file. Names for native frames come at its end, so sites are made only then.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "import/trace/records.hpp"

namespace hotwarp::import {

// Until `finish`, sites go by the file's numbers plus one.
class TraceSites {
 public:
  explicit TraceSites(const std::vector<std::string>& texts) : texts_(texts) {}

  // Returns whether the record is one of ours.
  bool read(trace::Tag tag, TraceFields& in);
  Index read_site(TraceFields& in) const { return static_cast<Index>(in.number_below(sites_.size() + 1)); }

  // Where a node of a graph was captured. Until `finish`, these have numbers of their own.
  struct Node {
    Index site = 0;
    std::string operator_text = {};
    bool is_first_work = false;

    auto operator<=>(const Node&) const = default;
  };
  void add_node(std::uint64_t node, Node facts);
  void copy_node(std::uint64_t node, std::uint64_t original) { node_sites_[node] = site_of_node(original); }
  Index site_of_node(std::uint64_t node) const;

  // Fills in the timeline's sites, and renumbers those that its events hold.
  void finish(Timeline& timeline);
  // A line that torch.compile wrote is followed by those of the user's that it came from.
  std::vector<Frame> python_frames_of(const Frame& frame) const;

 private:
  struct Site {
    trace::Tag tag;
    Index caller;
    std::size_t first_text, second_text;
    std::uint64_t number;
  };

  void read_generated_lines(std::string_view text);
  void add_compiler_notes(Timeline& timeline) const;
  std::vector<Frame> frames_of(const Site& site) const;

  const std::vector<std::string>& texts_;
  std::vector<Site> sites_;
  std::unordered_map<std::uint64_t, Index> node_sites_;
  std::map<Node, Index> node_numbers_;
  std::map<std::pair<std::string, std::uint64_t>, std::vector<Frame>> symbols_;  // By module and address.
  std::map<std::string, std::string> sources_;
  std::string compiler_notes_;
  // The user's frames that each generated line came from, by generated file and line.
  std::map<std::string, std::map<std::int64_t, std::vector<Frame>>, std::less<>> origins_;
};

}  // namespace hotwarp::import
