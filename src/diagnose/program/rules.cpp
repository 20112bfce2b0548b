#include "diagnose/program/rules.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "diagnose/program/trainers.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr double kMostOfTheTime = 0.75;

}  // namespace

bool Program::is_needless_copy(const DeviceNode& node) const {
  const std::optional<OwnTracing>& own = timeline.whole.own_tracing;
  return own && !own->idle_copies.empty() && bus_copy(&node) != nullptr && op(node).call != kNoIndex &&
         std::ranges::binary_search(own->idle_copies, timeline.calls[op(node).call].correlation);
}

// A wait in the model would break its graph, and a cache that grows would have it compiled again and again. A
// compiled model cannot be differentiated twice.
bool Program::is_eager_model() const {
  const auto is_compiled = [](const KernelClass& kernel) { return kernel.has(Trait::kCompiledByTorch); };
  if (caller != Caller::kPyTorch || steps == 0 || sites.empty() || calls(ApiRole::kGraphLaunch).count > 0 ||
      std::ranges::any_of(timeline.classes, is_compiled))
    return false;
  const auto resists = sites.within(R"(transformers/generation/|torch/autograd/__init__\.py:grad$)");
  return std::ranges::none_of(schedule.host, [&](const HostNode& node) {
    const Index site = sites.of_call(node.call);
    return resists(site) || (is_sync(node.role) && sites.facts(site).module_call != kNoIndex);
  });
}

bool Program::would_compile(const DeviceNode& node) const {
  const KernelStats* own = can_compile ? kernel(node) : nullptr;
  return own != nullptr && own->caller == Caller::kPyTorch && !multiplies_matrices(own->kind) &&
         own->kind < OperatorKind::kCommunication && sites.facts(site(node)).module_call != kNoIndex;
}

std::string Program::time_phrase(double ns) const {
  return steps > 0 ? format_duration(ratio(ns, steps)) + " a step" : format_duration(ns);
}

std::string Program::count_phrase(std::uint64_t count, std::string_view noun, bool is_alone) const {
  const auto each = static_cast<std::uint64_t>(std::llround(ratio(count, steps)));
  if (each == 0) return format_plural(count, noun) + (steps > 0 ? " in all" : "");
  return format_plural(each, noun) + (is_alone ? " a step" : "");
}

std::string library_phrase(const measure::SiteIndex& sites, Index site) {
  Index inner = sites.facts(site).origin == kNoIndex ? site : sites.facts(site).origin;
  while (inner != kNoIndex && sites.frame(inner).function.empty()) inner = sites.tree().caller_of(inner);
  return inner == kNoIndex || sites.is_users(inner) ? "" : strf("in `{}`", sites.function(inner));
}

void Sightings::add(Index call, double time_ns, double byte_count) {
  add_at(program_.sites.of_call(call), call, time_ns, byte_count);
}

void Sightings::add(const DeviceNode& node, double time_ns, double byte_count) {
  add_at(program_.site(node), program_.op(node).call, time_ns, byte_count);
}

void Sightings::add_at(Index site, Index call, double time_ns, double byte_count) {
  ++count;
  ns += time_ns;
  bytes += byte_count;
  if (site != kNoIndex) site_ns_[site] += time_ns;
  if (const Index stage = program_.stages.stage_of_call(call); stage != kNoIndex) stage_ns_[stage] += time_ns;
}

StagePath Sightings::marked_stage() const {
  std::vector<double> within = stage_ns_;
  for (auto stage = static_cast<Index>(within.size()); stage-- > 0;) {  // Children come after their parents.
    if (within[stage] > kMostOfTheTime * ns) return program_.stages.path_names(stage);
    if (const Index parent = program_.stages.parent_stage(stage); parent != kNoIndex) within[parent] += within[stage];
  }
  return {};
}

StagePath Sightings::calling_stage() const {
  std::map<StagePath, double> within;
  for (Index site = 0; site < site_ns_.size(); ++site) {
    if (site_ns_[site] <= 0) continue;
    for (StagePath path = program_.sites.stage(site); !path.empty(); path.pop_back()) within[path] += site_ns_[site];
  }
  const auto innermost =
      std::find_if(within.rbegin(), within.rend(), [&](auto& one) { return one.second > kMostOfTheTime * ns; });
  return innermost == within.rend() ? StagePath() : innermost->first;
}

std::size_t Sightings::locate(Finding& finding, const std::function<std::string(Index)>& describe) const {
  constexpr std::size_t kMostSites = 10;
  constexpr double kSmallestShare = 0.01;
  const measure::SiteIndex& sites = program_.sites;
  if (finding.stage.empty())
    finding.stage = program_.timeline.range_names.size() > 0 ? marked_stage() : calling_stage();

  struct Line {
    double ns = 0;
    Index heaviest = kNoIndex;
    std::map<std::vector<std::string>, double> ns_in_modules = {};
  };
  std::map<measure::SiteIndex::LineKey, Line> lines;
  for (Index site = 0; site < site_ns_.size(); ++site) {
    if (site_ns_[site] <= 0 || sites.facts(site).line == kNoIndex) continue;
    Line& line = lines[sites.line_key(sites.facts(site).line)];
    line.ns += site_ns_[site];
    for (auto path = modules_below_line(sites, site); !path.empty(); path.pop_back())
      line.ns_in_modules[path] += site_ns_[site];
    if (line.heaviest == kNoIndex || site_ns_[site] > site_ns_[line.heaviest]) line.heaviest = site;
  }
  finding.sites.clear();
  for (const auto& [key, line] : lines) {
    if (line.ns < kSmallestShare * ns) continue;
    std::string what = describe ? describe(line.heaviest) : "";
    for (const auto& [path, part_ns] : line.ns_in_modules) {  // The innermost that holds most of it comes last.
      if (!describe && 2 * part_ns > line.ns) what = "in " + join(path, " > ");
    }
    finding.sites.push_back({sites.location(sites.facts(line.heaviest).line), 100 * line.ns / ns, what});
  }
  std::ranges::stable_sort(finding.sites, std::greater(), &SiteShare::pct);
  finding.sites.resize(std::min(finding.sites.size(), kMostSites));
  return lines.size();
}

}  // namespace hotwarp::diagnose
