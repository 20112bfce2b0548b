#include "diagnose/program/rules.hpp"

#include <algorithm>
#include <cmath>

namespace hotwarp::diagnose {
namespace {

constexpr double kMostOfTheTime = 0.75;

}  // namespace

bool Program::is_needless_copy(const DeviceStep& step) const {
  const std::optional<OwnTracing>& own = timeline.whole.own_tracing;
  return own && !own->idle_copies.empty() && bus_copy(&step) != nullptr && op(step).call != kNoIndex &&
         std::ranges::binary_search(own->idle_copies, timeline.calls[op(step).call].correlation);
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

void Sightings::add(const DeviceStep& step, double time_ns, double byte_count) {
  add_at(program_.site(step), program_.op(step).call, time_ns, byte_count);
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

void Sightings::locate(Finding& finding, const std::function<std::string(Index)>& describe) const {
  constexpr std::size_t kMostSites = 10;
  constexpr double kSmallestShare = 0.01;
  const measure::SiteIndex& sites = program_.sites;
  if (finding.stage.empty())
    finding.stage = program_.timeline.range_names.size() > 0 ? marked_stage() : calling_stage();

  struct Line {
    double ns = 0;
    Index heaviest = kNoIndex;
  };
  std::map<measure::SiteIndex::LineKey, Line> lines;
  for (Index site = 0; site < site_ns_.size(); ++site) {
    if (site_ns_[site] <= 0 || sites.facts(site).line == kNoIndex) continue;
    Line& line = lines[sites.line_key(sites.facts(site).line)];
    line.ns += site_ns_[site];
    if (line.heaviest == kNoIndex || site_ns_[site] > site_ns_[line.heaviest]) line.heaviest = site;
  }
  finding.sites.clear();
  for (const auto& [key, line] : lines) {
    if (line.ns >= kSmallestShare * ns)
      finding.sites.push_back({sites.location(sites.facts(line.heaviest).line), 100 * line.ns / ns,
                               describe ? describe(line.heaviest) : ""});
  }
  std::ranges::stable_sort(finding.sites, std::greater(), &SiteShare::pct);
  finding.sites.resize(std::min(finding.sites.size(), kMostSites));
}

}  // namespace hotwarp::diagnose
