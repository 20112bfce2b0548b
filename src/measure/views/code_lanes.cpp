#include "measure/views/code_lanes.hpp"

#include <algorithm>
#include <set>

#include "base/format.hpp"

namespace hotwarp::measure {
namespace {

constexpr std::size_t kFunctionLanes = 4, kLineLane = kFunctionLanes, kOperatorLane = kFunctionLanes + 1;

}  // namespace

CodeLanes::CodeLanes(const View& timeline, const FoundLoops& loops, ViewBuilder& view)
    : timeline_(timeline), loops_(loops), view_(view), sites_(timeline) {
  using enum TimelineView::Kind;
  for (std::size_t i = 0; i < loops.iterations.size(); ++i)
    loop_lanes_.push_back(view.lane("Loops", elide(loops.loops[i].name, 14), kLoop));
  for (std::size_t i = 0; i < kFunctionLanes; ++i) frame_lanes_.push_back(view.lane("Program", "Functions", kFunction));
  frame_lanes_.push_back(view.lane("Program", "Lines", kLine));
  frame_lanes_.push_back(view.lane("Program", "Operators", kOperator));
}

void CodeLanes::add_loops() {
  for (std::size_t i = 0; i < loop_lanes_.size(); ++i) {
    const std::string name = loop_label(loops_.loops[i]);
    const Index label = view_.label(TimelineView::Kind::kLoop, name.empty() ? "a loop" : name, loop_key(i));
    for (const TimedIteration& one : loops_.iterations[i]) view_.add(loop_lanes_[i], one.when, label);
  }
}

// The innermost functions and modules are the ones that tell most. A function is the same while its caller's line is.
const std::vector<CodeLanes::Place>& CodeLanes::places_of(Index site) {
  using enum TimelineView::Kind;
  const auto [entry, is_new] = places_.try_emplace(site);
  std::vector<Place>& places = entry->second;
  if (!is_new) return places;
  const SiteFacts& facts = sites_.facts(site);
  for (Index at = site; at != kNoIndex && facts.phase != Phase::kBackward; at = sites_.tree().caller_of(at)) {
    const std::string_view module = sites_.module_name(at);
    const std::string name = !module.empty() ? std::string(module) : sites_.is_users(at) ? sites_.function(at) : "";
    if (!name.empty() && name != "<module>" && name != "main")
      places.insert(places.begin(), {sites_.tree().caller_of(at) + 1, view_.label(kFunction, name)});
  }
  if (facts.phase == Phase::kBackward) places.push_back({0, view_.label(kFunction, "backward")});
  if (places.size() > kFunctionLanes) places.erase(places.begin() + kFunctionLanes - 1, places.end() - 1);
  places.resize(frame_lanes_.size());
  if (facts.line != kNoIndex) {
    const SourceLocation line = sites_.location(facts.line);
    const std::string name =
        line.file.empty() ? line.function : strf("{}:{}  {}", split(line.file, '/').back(), line.line, line.text);
    places[kLineLane] = {facts.line, view_.label(kLine, name, line_key(line))};
  }
  if (const std::string& name = sites_.frame(facts.op).function; facts.op != kNoIndex)
    places[kOperatorLane] = {facts.op, view_.label(kOperator, name, operator_key(name))};
  return places;
}

void CodeLanes::add_frames(Interval stretch) {
  std::vector<std::pair<Interval, Index>> seen;
  for (Index i = 0; i < timeline_.calls.size() && !sites_.empty(); ++i) {
    const ApiCall& call = timeline_.calls[i];
    if (call.end >= stretch.start && call.start <= stretch.end && sites_.of_call(i) != kNoIndex)
      seen.emplace_back(call, sites_.of_call(i));
  }
  for (const HostSample& sample : timeline_.samples) {
    if (sample.time >= stretch.start && sample.time <= stretch.end)
      seen.push_back({{sample.time, sample.time}, sample.site});
  }
  std::ranges::stable_sort(seen, {}, [](const auto& one) { return one.first.start; });
  for (std::size_t lane = 0; lane < frame_lanes_.size(); ++lane) {
    for (std::size_t first = 0, end = 0; first < seen.size(); first = end) {
      const Place place = places_of(seen[first].second)[lane];
      const auto is_same = [&](const Place& other) { return other.site == place.site && other.label == place.label; };
      // The host prepared a call in the time before it.
      Interval when{first > 0 ? std::min(seen[first - 1].first.end, seen[first].first.start) : seen[first].first.start,
                    0};
      for (end = first; end < seen.size() && is_same(places_of(seen[end].second)[lane]); ++end)
        when.end = std::max(when.end, seen[end].first.end);
      if (place.site != kNoIndex) view_.add(frame_lanes_[lane], when, place.label);
    }
  }
}

std::vector<std::pair<Index, Index>> CodeLanes::launches(const std::vector<Index>& kernels) {
  std::set<std::pair<Index, Index>> sites, labels;
  for (const GpuOp& op : timeline_.ops) {
    if (op.kind == GpuOp::Kind::kKernel && sites_.of_op(op) != kNoIndex)
      sites.emplace(sites_.of_op(op), kernels[op.what]);
  }
  for (const auto& [site, kernel] : sites) {
    for (const std::size_t lane : {kLineLane, kOperatorLane}) {
      if (const Place& place = places_of(site)[lane]; place.site != kNoIndex) labels.emplace(place.label, kernel);
    }
  }
  return {labels.begin(), labels.end()};
}

}  // namespace hotwarp::measure
