// benchmark.json and timer_frames.json, ours and libuipc's. schemas/benchmark-1.schema.json describes both.
#include <algorithm>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/json_tree.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/limits.hpp"
#include "import/readers.hpp"
#include "import/timers/frames.hpp"
#include "import/utf8_stream.hpp"

namespace hotwarp::import {
namespace {

constexpr double kSchemaVersion = 1;
constexpr double kMostCalls = 1e15;

Nanos from_seconds(const JsonTree& seconds, std::string_view what) {
  const double value = seconds.number().value_or(-1);
  if (value < 0 || value > 1e9) {
    throw Error(strf("{} is not a time in seconds", what), "Run the benchmark again, or fix the file.");
  }
  return to_nanos(value * 1e9);
}

std::vector<TimerNode> read_children(const JsonTree& parent, std::size_t depth) {
  std::vector<TimerNode> nodes;
  if (depth == kDeepestTimer) return nodes;
  for (const JsonTree& child : parent["children"].items()) {
    const std::string name = child["name"].text().value_or("(unnamed)");
    nodes.push_back({name, from_seconds(child["duration"], strf("the duration of '{}'", name)),
                     static_cast<std::uint64_t>(std::clamp(child["count"].number().value_or(1), 0.0, kMostCalls)),
                     read_children(child, depth + 1)});
  }
  return nodes;
}

Profile read_timer_frames(const JsonTree& file) {
  TimerRecording recording;
  for (const JsonTree& root : file.items()) {
    TimerFrame& frame = recording.frames.emplace_back(TimerFrame{read_children(root, 0)});
    for (const auto& [name, value] : root["counters"].members()) {
      if (const auto amount = value.number()) frame.counters[name] = *amount;
    }
  }
  return to_profile(recording);
}

void read_environment(const JsonTree& facts, Environment& environment) {
  for (const JsonTree& gpu : facts["nvidia_gpus"].items()) {
    environment.devices.push_back({static_cast<std::uint32_t>(environment.devices.size()),
                                   gpu["name"].text().value_or(gpu.text().value_or("")),
                                   gpu["compute_capability"].text().value_or("")});
    environment.driver = gpu["driver_version"].text().value_or("");
  }
  for (const auto& [name, value] : facts.members()) {
    std::string text = value.text().value_or("");
    if (const auto number = value.number()) text = strf("{}", *number);
    if (const auto truth = value.boolean()) text = *truth ? "yes" : "no";
    if (text.empty()) continue;
    if (name == "cuda" || name == "cpu") {
      (name == "cuda" ? environment.cuda : environment.cpu) = text;
    } else {
      environment.provenance.set(name, text);
    }
  }
}

// `steps` is a list such as [["advance", 50], ["profile", 10]], in which the frames advanced are the warm-up.
void read_frame_counts(const JsonTree& file, Provenance& provenance) {
  // `hotwarp run` writes a `num_frames` of 1 for a program that reports no frames, so its files' count is not used.
  const double frames = file["process_wall_times"].is_null() ? file["num_frames"].number().value_or(0) : 0;
  if (frames >= 1) provenance.frames = frames;
  const std::vector<JsonTree> segments = file["steps"].items();
  double warm_up = 0;
  for (const JsonTree& segment : segments) {
    const std::vector<JsonTree> parts = segment.items();
    if (parts.size() == 2 && parts[0].text() == "advance") warm_up += parts[1].number().value_or(0);
  }
  if (!segments.empty()) provenance.warm_up_frames = warm_up;
}

Profile read_benchmark(const JsonTree& file) {
  if (const double version = file["schema_version"].number().value_or(1); version > kSchemaVersion) {
    throw Error(
        strf("this benchmark file has version {}, and this hotwarp reads up to version {}", version, kSchemaVersion),
        "Use a newer hotwarp.");
  }
  Profile profile;
  Provenance& provenance = profile.environment.provenance;
  read_environment(file["environment"], profile.environment);
  read_frame_counts(file, provenance);
  if (const auto name = file["name"].text()) provenance.benchmark = *name;
  for (const JsonTree& word : file["command"].items()) profile.environment.program.push_back(word.text().value_or(""));

  std::vector<JsonTree> times = file["process_wall_times"].items();
  provenance.wall_scope = times.empty() ? WallScope::kFrames : WallScope::kProcess;
  if (times.empty()) times.push_back(file["wall_time"]);
  for (const JsonTree& time : times) {
    if (const Nanos ns = from_seconds(time, "the wall time"); ns > 0) profile.wall.plain_ns.push_back(ns);
  }
  for (const auto& [name, metric] : file["metrics"].members()) {
    PrintedMetric printed{metric["unit"].text().value_or("")};
    for (const JsonTree& value : metric["values"].items()) {
      if (const auto number = value.number()) printed.values.push_back(*number);
    }
    if (!printed.values.empty()) profile.printed[name] = std::move(printed);
  }
  return profile;
}

Profile labelled(Profile profile, const char* format) {
  profile.inputs.push_back({.formats = {{format}}});
  return profile;
}

}  // namespace

bool is_benchmark_file(std::string_view head) {
  if (is_timer_events(head)) return true;
  const std::string ascii = ascii_only(head);
  const std::string_view text = trim(ascii);
  if (text.starts_with('{')) {
    const auto has = [&](std::string_view key) { return contains(text, strf("\"{}\"", key)); };
    // With its keys sorted, long lists of files and samples come before the wall time.
    return ((has("wall_time") && has("num_frames")) || (has("comparability") && has("nvidia_gpus"))) &&
           !has("traceEvents");
  }
  static const Pattern kFrames(R"(^\[\s*(\]$|\{[^\[]*"children"\s*:\s*\[))");
  return kFrames.found_in(text);
}

Profile read_benchmark_file(ByteSource& source) {
  if (is_timer_events(source.peek(kHeadBytes))) return labelled(to_profile(read_timer_events(source)), "timer-events");
  const std::optional<std::string> bytes = source.take_rest(kLargestBenchmarkBytes);
  if (!bytes) throw Error("the file is larger than 1 GiB", "Time fewer frames.");
  const JsonTree file(*bytes);
  return file.is_list() ? labelled(read_timer_frames(file), "timer-frames")
                        : labelled(read_benchmark(file), "benchmark");
}

}  // namespace hotwarp::import
