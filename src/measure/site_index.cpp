#include "measure/site_index.hpp"

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "model/runs/launchers.hpp"

namespace hotwarp::measure {
namespace {

// The phase that begins at a frame. Lightning runs the forward pass in a closure, inside the optimiser's step.
std::optional<Phase> phase_from(const Frame& frame) {
  if (frame.kind == Frame::Kind::kBackward || contains(frame.file, "torch/autograd/graph.py")) return Phase::kBackward;
  if (frame.kind == Frame::Kind::kModule || frame.function.ends_with("_call_impl")) return Phase::kForward;
  if (frame.kind == Frame::Kind::kOptimiser || contains(frame.file, "torch/optim/")) return Phase::kOptimiser;
  if (contains(frame.file, "torch/utils/data/")) return Phase::kData;
  if (frame.function.ends_with("closure")) return Phase::kOther;
  return std::nullopt;
}

}  // namespace

SiteIndex::SiteIndex(const View& timeline)
    : sites_(timeline.sites), of_calls_(sites_of_calls(timeline)), facts_(sites_.size() + 1) {
  std::vector<std::optional<Phase>> frame_phases;
  for (const Frame& frame : sites_.frames()) frame_phases.push_back(phase_from(frame));
  // What has a backward node is part of the forward pass, even outside every module.
  std::vector<bool> has_backward(sites_.size() + 1);
  for (Index site = 0; site < sites_.size(); ++site) {
    if (frame(site).kind == Frame::Kind::kBackward) has_backward[sites_.caller_of(site) + 1] = true;
  }
  for (Index site = 0; site < sites_.size(); ++site) {
    SiteFacts& own = facts_[site + 1] = facts(sites_.caller_of(site));
    const bool is_native = frame(site).kind == Frame::Kind::kNative;
    // Below a line of Python, native code is the user's only if its source was at hand.
    const bool says_less = is_native && own.line != kNoIndex && frame(own.line).kind == Frame::Kind::kPython &&
                           !sites_.sources.contains(frame(site).file);
    own.is_users = sites_.class_of(site).is_users && !says_less;
    own.is_in_wrapper |= sites_.class_of(site).is_wrapper && own.line != kNoIndex;
    if (own.is_users && !own.is_in_wrapper) own.line = site;
    if (!is_native && frame(site).kind != Frame::Kind::kOperator && frame(site).kind != Frame::Kind::kFirstWork)
      own.origin = site;
    if (!module_name(site).empty()) own.module = site;
    if (frame_phases[sites_.frame_number(site)] == Phase::kForward) own.module_call = site;
    if (frame(site).kind == Frame::Kind::kOperator) {
      own.op = site;
      if (own.outer_op == kNoIndex) own.outer_op = site;
    } else if (frame(site).kind == Frame::Kind::kBackward) {
      own.op = own.outer_op = kNoIndex;
    }
    // A forward pass that is run again for a checkpoint is a cost of the backward pass.
    if (own.phase != Phase::kBackward)
      own.phase =
          frame_phases[sites_.frame_number(site)].value_or(has_backward[site + 1] ? Phase::kForward : own.phase);
  }
}

const Frame& SiteIndex::frame(Index site) const {
  static const Frame kNone;
  return site == kNoIndex ? kNone : sites_.frame_of(site);
}

std::string_view SiteIndex::module_name(Index site) const {
  constexpr std::string_view kForward = ".forward";
  const std::string_view name = frame(site).function;
  if (frame(site).kind == Frame::Kind::kModule) return name;
  if (!name.ends_with(kForward) || !contains(frame(sites_.caller_of(site)).function, "_call_impl")) return {};
  const std::string_view type = name.substr(0, name.size() - kForward.size());
  const std::string_view last = type.substr(type.rfind('.') + 1);
  return last.substr(last.starts_with('_') ? 1 : 0);  // BatchNorm2d's `forward` is that of _BatchNorm.
}

std::string SiteIndex::function(Index site) const {
  static const Pattern kAround(R"(^.*<locals>\.|torch_dynamo_resume_in_|(_at_\d+)+$)");
  const std::string& name = frame(site).function;
  return contains_any(name, {"<locals>", "torch_dynamo_resume_in_"}) ? kAround.replace_all(name, "") : name;
}

SourceLocation SiteIndex::location(Index site, std::uint32_t line) const {
  const std::string& file = frame(site).file;
  const auto source = sites_.sources.find(file);
  const std::string_view text = source == sites_.sources.end() ? "" : trimmed_line(source->second, line);
  return {file, line, std::string(text), function(site)};
}

SiteIndex::LineKey SiteIndex::line_key(Index site) const {
  const Frame& own = frame(site);
  return {own.file, own.line, own.line == 0 ? std::string_view(own.function) : std::string_view()};
}

StagePath SiteIndex::stage(Index site) const {
  constexpr std::size_t kDeepest = 4;
  const Phase phase = facts(site).phase;
  if (phase == Phase::kBackward) return {"backward"};  // Its stack is that of the forward pass.
  StagePath path;
  for (Index at = facts(site).line; at != kNoIndex; at = facts(sites_.caller_of(at)).line) {
    const std::string name = function(at);
    const bool is_nameless = name == "main" || name == "MAIN__" || name.ends_with(">");
    if (!is_nameless && (path.empty() || path.back() != name)) path.push_back(name);
  }
  std::ranges::reverse(path);
  path.resize(std::min(path.size(), kDeepest));
  const bool is_below_line = facts(facts(site).line).phase != phase;
  if (is_below_line && (phase == Phase::kOptimiser || phase == Phase::kData)) path.emplace_back(to_string(phase));
  return path;
}

SiteIndex::Within SiteIndex::within_frames(const std::vector<bool>& passes) const {
  Within found;
  found.holds_.push_back(false);
  for (Index site = 0; site < sites_.size(); ++site)
    found.holds_.push_back(passes[sites_.frame_number(site)] || found(sites_.caller_of(site)));
  return found;
}

SiteIndex::Within SiteIndex::within(std::string_view pattern) const {
  const Pattern wanted(pattern);
  std::vector<bool> passes;
  for (const Frame& frame : sites_.frames()) passes.push_back(wanted.found_in(frame.file + ":" + frame.function));
  return within_frames(passes);
}

SiteIndex::Within SiteIndex::autotuning() const {
  std::vector<bool> passes;
  for (const FrameClass& frame : sites_.classes()) passes.push_back(frame.is_autotuner);
  return within_frames(passes);
}

std::vector<SampledTime> sampled_times(const View& timeline, Interval gap) {
  std::vector<SampledTime> times;
  for (auto sample = std::ranges::lower_bound(timeline.samples, gap.start, {}, &HostSample::time);
       sample != timeline.samples.end() && sample->time < gap.end; ++sample)
    times.push_back({{times.empty() ? gap.start : times.back().end, sample->time}, sample->site});
  if (!times.empty()) times.back().end = gap.end;
  return times;
}

}  // namespace hotwarp::measure
