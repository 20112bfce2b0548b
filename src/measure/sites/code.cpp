#include "measure/sites/code.hpp"

#include <algorithm>

#include "measure/sites/operators.hpp"
#include "measure/sites/site_costs.hpp"

namespace hotwarp::measure {
namespace {

// What cannot be seen in a chart or matter in a table is left out, which bounds both.
bool is_visible_part(std::int64_t part, std::int64_t whole) { return part > whole / 2000; }

using LineKey = SiteIndex::LineKey;

void add_lines(const SiteIndex& sites, const std::vector<Cost>& costs, Code& code) {
  std::map<LineKey, std::pair<Index, Cost>> lines;
  for (Index site = 0; site < sites.tree().size(); ++site) {
    if (const Index line = sites.facts(site).line; line != kNoIndex)
      lines.try_emplace(sites.line_key(line), line, Cost()).first->second.second += costs[site + 1];
  }
  for (const auto& [key, line] : lines) {
    if (!is_visible_part(line.second.weight(), code.total.weight())) continue;
    const SourceLocation& location =
        code.lines.emplace_back(LineStats{line.second, sites.location(line.first)}).location;
    if (const auto source = sites.tree().sources.find(location.file); source != sites.tree().sources.end())
      code.sources.insert(*source);
  }
  std::ranges::stable_sort(code.lines, std::greater(), &Cost::weight);
}

void add_modules_and_phases(const SiteIndex& sites, const std::vector<Cost>& costs, Code& code) {
  std::map<std::string_view, Cost> modules, phases;
  for (Index site = 0; site < sites.tree().size(); ++site) {
    const SiteFacts& facts = sites.facts(site);
    if (facts.module != kNoIndex) modules[sites.module_name(facts.module)] += costs[site + 1];
    phases[to_string(facts.phase)] += costs[site + 1];
  }
  code.modules = costliest_first(modules);
  code.phases = costliest_first(phases);
  if (code.phases.size() == 1 && code.phases.front().name == to_string(Phase::kOther)) code.phases.clear();
}

// The frames that mean something to the user: their own functions, modules, and the operators that those call.
class CallTree {
 public:
  CallTree(const SiteIndex& sites, const std::vector<Cost>& costs) : nodes_(1) {
    std::vector<Index> node_of_site{0};
    for (Index site = 0; site < sites.tree().size(); ++site) {
      Index node = node_of_site[sites.tree().caller_of(site) + 1];
      const Frame& frame = sites.frame(site);
      if (const std::string_view module = sites.module_name(site); !module.empty()) {
        node = child(node, module, Frame::Kind::kModule);
      } else if (sites.is_users(site) || sites.facts(site).outer_op == site || frame.kind == Frame::Kind::kBackward) {
        node = child(node, sites.function(site), frame.kind);
      } else if (const Phase phase = sites.facts(site).phase;
                 (phase == Phase::kOptimiser || phase == Phase::kData) &&
                 sites.facts(sites.tree().caller_of(site)).phase != phase) {
        node = child(node, to_string(phase), Frame::Kind::kOptimiser);
      }
      node_of_site.push_back(node);
      nodes_[node].own += costs[site + 1];
    }
    for (std::size_t node = nodes_.size(); node-- > 1;) nodes_[nodes_[node].parent].own += nodes_[node].own;
  }

  std::vector<CallNode> flatten() const {
    constexpr std::uint32_t kDeepest = 32;
    const Cost& all = nodes_.front().own;
    std::vector<CallNode> flat;
    std::vector<Index> stack{0};
    while (!stack.empty()) {
      const Node& node = nodes_[stack.back()];
      stack.pop_back();
      const CallNode& own = node.own;
      const bool shows = is_visible_part(own.gpu_ns, all.gpu_ns) ||
                         is_visible_part(own.host_ns + own.wait_ns, all.host_ns + all.wait_ns);
      if (!shows || own.depth > kDeepest) continue;
      flat.push_back(own);
      stack.insert(stack.end(), node.children.rbegin(), node.children.rend());
    }
    return flat;
  }

 private:
  struct Node {
    CallNode own = {};
    Index parent = 0;
    std::vector<Index> children = {};
  };

  Index child(Index parent, std::string_view name, Frame::Kind kind) {
    const auto [entry, is_new] = children_.try_emplace({parent, std::string(name)}, nodes_.size());
    if (is_new) {
      nodes_[parent].children.push_back(entry->second);
      nodes_.push_back({{{{}, std::string(name)}, nodes_[parent].own.depth + 1, kind}, parent});
    }
    return entry->second;
  }

  std::vector<Node> nodes_;
  std::map<std::pair<Index, std::string>, Index> children_;
};

}  // namespace

std::vector<NamedCost> costliest_first(const std::map<std::string_view, Cost>& costs) {
  std::vector<NamedCost> rows;
  for (const auto& [name, cost] : costs) {
    if (cost.weight() > 0) rows.push_back({cost, std::string(name)});
  }
  std::ranges::stable_sort(rows, std::greater(), &Cost::weight);
  return rows;
}

void add_code(const View& timeline, const Scope& scope, const SiteIndex& sites, const GpuFacts& gpu, Nanos span_ns,
              Code& code) {
  if (sites.empty()) return;
  const std::vector<Cost> costs = site_costs(timeline, scope, sites);
  for (const Cost& cost : costs) code.total += cost;
  add_lines(sites, costs, code);
  add_modules_and_phases(sites, costs, code);
  add_operators(timeline, sites, gpu, span_ns, code);
  code.call_tree = CallTree(sites, costs).flatten();
}

std::vector<StageStats> stages_from_calls(const View& timeline, const Scope& scope, const SiteIndex& sites) {
  if (sites.empty()) return {};
  const std::vector<Cost> costs = site_costs(timeline, scope, sites);
  std::map<StagePath, Cost> sums;  // In this order, each is followed by its children.
  for (Index site = 0; site < sites.tree().size(); ++site) {
    if (costs[site + 1].weight() == 0) continue;
    for (StagePath path = sites.stage(site); !path.empty(); path.pop_back()) sums[path] += costs[site + 1];
  }
  std::vector<StageStats> stages;
  stages.reserve(sums.size());
  for (const auto& [path, cost] : sums)
    stages.push_back({.path_names = path, .host_ns = cost.host_ns + cost.wait_ns, .gpu_ns = cost.gpu_ns});
  return stages;
}

}  // namespace hotwarp::measure
