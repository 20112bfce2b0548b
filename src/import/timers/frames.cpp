#include "import/timers/frames.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/json_writer.hpp"
#include "model/stage_name.hpp"

namespace hotwarp::import {
namespace {

constexpr std::size_t kNoParent = ~std::size_t{0};

class StageCollector {
 public:
  explicit StageCollector(std::size_t frames) : timers_{.frames = frames} {}

  void add(const TimerNode& node, std::size_t parent, std::size_t frame) {
    const std::size_t index = stage_index(parent, stage_name(node.name));
    StageTimers::Stage& stage = timers_.stages[index];
    stage.calls += node.calls;
    if (stage.frame_indexes.empty() || stage.frame_indexes.back() != frame) {
      stage.frame_indexes.push_back(frame);
      stage.frame_ns.push_back(0);
    }
    stage.frame_ns.back() = std::min(stage.frame_ns.back() + node.duration_ns, kMostTotalNs / frames());
    for (const TimerNode& child : node.children) add(child, index, frame);
  }

  StageTimers finish() && { return std::move(timers_); }

 private:
  static constexpr Nanos kMostTotalNs = kLatestTime / 2;  // So that a stage's sum over all frames cannot overflow.

  Nanos frames() const { return static_cast<Nanos>(timers_.frames); }

  std::size_t stage_index(std::size_t parent, const std::string& name) {
    const auto [entry, is_new] = indexes_.try_emplace({parent, name}, timers_.stages.size());
    if (!is_new) return entry->second;
    auto path = parent == kNoParent ? std::vector<std::string>() : timers_.stages[parent].path;
    path.push_back(name);
    timers_.stages.push_back({std::move(path)});
    return entry->second;
  }

  StageTimers timers_;
  std::map<std::pair<std::size_t, std::string>, std::size_t> indexes_;
};

void write_node(JsonWriter& json, const TimerNode& node, const std::string& parent_path) {
  json.field("name", node.name).field("duration", static_cast<double>(node.duration_ns) / 1e9);
  json.field("count", node.calls).field("parent", parent_path);
  const std::string path = strf("{}/{}", parent_path, node.name);
  json.objects("children", node.children, [&](const TimerNode& child) { write_node(json, child, path); });
}

}  // namespace

static void write_fields(JsonWriter& json, const TimerFrame& frame) {
  write_node(json, {.name = "GlobalTimer", .calls = 1, .children = frame.stages}, "");
  if (!frame.counters.empty()) json.field("counters", frame.counters);
}

Profile to_profile(const TimerRecording& recording) {
  Profile profile{.notices = recording.notices};
  Provenance& provenance = profile.environment.provenance;
  provenance.warm_up_frames = recording.warm_up_frames;
  if (recording.synchronised) provenance.timer_sync = *recording.synchronised ? TimerSync::kOn : TimerSync::kOff;

  const std::size_t frames = recording.frames.size();
  StageCollector collector(frames);
  std::map<std::string, double> counters;
  for (std::size_t frame = 0; frame < frames; ++frame) {
    for (const TimerNode& stage : recording.frames[frame].stages) collector.add(stage, kNoParent, frame);
    for (const auto& [name, value] : recording.frames[frame].counters) counters[name] += value;
  }
  for (const auto& [name, sum] : counters) provenance.counts[name] = strf("{:.6g}", sum / static_cast<double>(frames));
  if (StageTimers timers = std::move(collector).finish(); !timers.stages.empty()) profile.timers = std::move(timers);
  return profile;
}

std::string timer_frames_json(const std::vector<TimerFrame>& frames) { return to_json(frames); }

}  // namespace hotwarp::import
