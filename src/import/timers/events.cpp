// Builds each frame's tree from the events of every thread and every copy of the timer header.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>

#include "base/error.hpp"
#include "base/format.hpp"
#include "hotwarp/detail/event_format.hpp"
#include "import/timers/frames.hpp"
#include "model/stage_name.hpp"
#include "model/string_pool.hpp"

namespace hotwarp::import {
namespace {

using timer_v1::ChunkHeader;
using timer_v1::RecordKind;

// Times are in ticks until the tree is built, so that the scopes of different copies nest exactly.
struct Event {
  std::int64_t start = 0, end = 0;
  double amount = 0;
  std::uint32_t name = 0, thread = 0;
  RecordKind kind = RecordKind::kScope;

  bool is_frame() const { return kind == RecordKind::kFrame || kind == RecordKind::kWarmUpFrame; }
};

struct Process {
  std::vector<Event> events;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::vector<Event>> open;  // By thread and copy.
  double ns_per_tick = 1;
  std::int64_t calibration_ticks = 0;
};

[[noreturn]] void fail_damaged() {
  throw Error("the timer events are damaged",
              "Record them again. On a network file system, give each host its own HOTWARP_TIMER_OUTPUT.");
}

std::string_view take_bytes(std::string_view& bytes, std::size_t count) {
  if (bytes.size() < count) fail_damaged();
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

template <class Value>
Value take(std::string_view& bytes) {
  Value value;
  std::memcpy(&value, take_bytes(bytes, sizeof value).data(), sizeof value);
  return value;
}

std::int64_t checked_time(std::int64_t time) {
  if (time < 0 || time >= kLatestTime) fail_damaged();
  return time;
}

void calibrate(const ChunkHeader& header, Process& process) {
  const std::int64_t ticks = checked_time(header.written.ticks) - checked_time(header.started.ticks);
  const std::int64_t ns = checked_time(header.written.ns) - checked_time(header.started.ns);
  if (ticks <= process.calibration_ticks || ns <= 0) return;
  process.calibration_ticks = ticks;
  process.ns_per_tick = static_cast<double>(ns) / static_cast<double>(ticks);
}

void read_records(const ChunkHeader& header, std::string_view bytes, Process& process, StringPool& names) {
  std::vector<Event>& open = process.open[{header.thread, header.copy}];
  while (!bytes.empty()) {
    Event event{.thread = header.thread, .kind = take<RecordKind>(bytes)};
    if (event.kind > RecordKind::kCounter) fail_damaged();
    event.start = event.end = checked_time(take<std::int64_t>(bytes));
    if (event.kind == RecordKind::kEnd) {
      if (open.empty()) continue;  // It began before a fork.
      process.events.push_back(open.back());
      process.events.back().end = std::max(event.end, open.back().start);
      open.pop_back();
      continue;
    }
    event.name = names.intern(take_bytes(bytes, take<std::uint16_t>(bytes)));
    if (event.kind == RecordKind::kCounter) event.amount = take<double>(bytes);
    (event.kind == RecordKind::kCounter ? process.events : open).push_back(event);
  }
}

// A program may exit inside a scope, which then lasts to the last event. An unfinished frame is not a fair sample.
std::size_t close_open_scopes(Process& process) {
  std::int64_t last = 0;
  for (const Event& event : process.events) last = std::max(last, event.end);
  std::size_t count = 0;
  for (auto& [writer, open] : process.open) {
    for (; !open.empty(); open.pop_back(), ++count) {
      Event event = open.back();
      event.end = std::max(last, event.start);
      if (event.is_frame()) event.kind = RecordKind::kEnd;
      process.events.push_back(event);
    }
  }
  return count;
}

// Takes one frame's events in order of their start.
class FrameBuilder {
 public:
  FrameBuilder(const Event& frame, const std::vector<std::string>& names, double ns_per_tick)
      : frame_(frame), names_(names), ns_per_tick_(ns_per_tick), nodes_(1) {}

  const Event& frame() const { return frame_; }

  void add(const Event& event) {
    if (event.kind == RecordKind::kCounter) {
      if (std::isfinite(event.amount)) counters_[names_[event.name]] += event.amount;
      return;
    }
    auto& stack = stacks_[event.thread];
    while (!stack.empty() && stack.back().end < event.end) stack.pop_back();
    if (stack.size() + 1 >= kDeepestTimer) return;
    // The top scopes of other threads hang under the frame, so that its time is not counted twice.
    const std::size_t parent = !stack.empty() ? stack.back().node : nodes_.size() > 1 && frame_.is_frame() ? 1 : 0;
    const std::size_t node = nodes_[parent].children.try_emplace(names_[event.name], nodes_.size()).first->second;
    if (node == nodes_.size()) nodes_.push_back({names_[event.name]});
    nodes_[node].ticks += static_cast<double>(event.end - event.start);
    ++nodes_[node].calls;
    stack.push_back({event.end, node});
  }

  TimerFrame finish() const { return {tree(0).children, counters_}; }

 private:
  struct Node {
    std::string_view name;
    double ticks = 0;
    std::uint64_t calls = 0;
    std::map<std::string_view, std::size_t> children = {};
  };
  struct OpenScope {
    std::int64_t end;
    std::size_t node;
  };

  TimerNode tree(std::size_t index) const {
    const Node& node = nodes_[index];
    std::vector<std::size_t> children;
    for (const auto& [name, child] : node.children) children.push_back(child);
    std::sort(children.begin(), children.end());
    TimerNode result{std::string(node.name), to_nanos(node.ticks * ns_per_tick_), node.calls};
    for (const std::size_t child : children) result.children.push_back(tree(child));
    return result;
  }

  Event frame_;
  const std::vector<std::string>& names_;
  double ns_per_tick_;
  std::vector<Node> nodes_;  // The untimed root, then the frame's own node.
  std::map<std::uint32_t, std::vector<OpenScope>> stacks_;
  std::map<std::string, double> counters_;
};

void add_frames(Process& process, const std::vector<std::string>& names, TimerRecording& recording) {
  std::vector<Event>& events = process.events;
  std::reverse(events.begin(), events.end());  // Of two scopes with the same times, the outer one ended last.
  std::stable_sort(events.begin(), events.end(),
                   [](const Event& a, const Event& b) { return std::tie(a.start, b.end) < std::tie(b.start, a.end); });
  std::map<std::uint32_t, FrameBuilder> open;  // By thread.
  const auto close_before = [&](std::int64_t time) {
    std::erase_if(open, [&](const auto& entry) {
      const Event& frame = entry.second.frame();
      if (frame.end >= time) return false;
      if (frame.kind != RecordKind::kWarmUpFrame) recording.frames.push_back(entry.second.finish());
      return true;
    });
  };
  if (std::none_of(events.begin(), events.end(), [](const Event& event) { return event.is_frame(); })) {
    open.try_emplace(0, Event{.end = kLatestTime}, names, process.ns_per_tick);
  }
  for (const Event& event : events) {
    close_before(event.is_frame() ? event.start + 1 : event.start);
    if (event.is_frame() && open.try_emplace(event.thread, event, names, process.ns_per_tick).second) {
      recording.warm_up_frames = recording.warm_up_frames.value_or(0) + (event.kind == RecordKind::kFrame ? 0 : 1);
    }
    if (open.empty() || event.kind == RecordKind::kEnd) continue;
    const auto own = open.find(event.thread);
    (own != open.end() ? own : open.begin())->second.add(event);
  }
  close_before(kLatestTime + 1);
}

// Returns false if the file stops inside a chunk.
bool read_chunks(ByteSource& source, std::map<std::uint32_t, Process>& processes, StringPool& names,
                 TimerRecording& recording) {
  for (auto bytes = source.take(sizeof(ChunkHeader)); !bytes.empty(); bytes = source.take(sizeof(ChunkHeader))) {
    if (bytes.size() < sizeof(ChunkHeader)) return false;
    const auto header = take<ChunkHeader>(bytes);
    if (header.magic != timer_v1::kMagic) fail_damaged();
    if (header.version > timer_v1::kVersion) {
      throw Error(strf("these timer events have version {}, and this hotwarp reads up to version {}", header.version,
                       timer_v1::kVersion),
                  "Use a newer hotwarp.");
    }
    if (header.record_bytes > timer_v1::kChunkBytes) fail_damaged();
    bytes = source.take(header.record_bytes);
    if (bytes.size() < header.record_bytes) return false;
    recording.synchronised = header.synchronised != 0;
    calibrate(header, processes[header.process]);
    read_records(header, bytes, processes[header.process], names);
  }
  return true;
}

}  // namespace

bool is_timer_events(std::string_view head) {
  return head.size() >= sizeof timer_v1::kMagic && take<std::uint64_t>(head) == timer_v1::kMagic;
}

TimerRecording read_timer_events(ByteSource& source) {
  TimerRecording recording;
  std::map<std::uint32_t, Process> processes;
  StringPool pool;
  if (!read_chunks(source, processes, pool, recording)) {
    recording.notices.push_back(
        {NoticeKind::kCutShort,
         "The timer events are cut short, so the last ones are missing. Let the program exit normally."});
  }
  std::vector<std::string> names;
  names.reserve(pool.size());
  for (std::uint32_t id = 0; id < pool.size(); ++id) names.push_back(stage_name(pool[id]));

  std::size_t unfinished = 0;
  for (auto& [id, process] : processes) {
    unfinished += close_open_scopes(process);
    add_frames(process, names, recording);
  }
  if (unfinished > 0) {
    recording.notices.push_back(
        {NoticeKind::kUnfinished,
         strf("{} never ended. Unfinished frames are left out, and other scopes are taken to end at the last event.",
              format_plural(unfinished, "timer scope"))});
  }
  if (processes.size() > 1) {
    recording.notices.push_back(
        {NoticeKind::kMixedRuns,
         strf("{} processes wrote timer events, and their frames are pooled.", processes.size())});
  }
  if (recording.frames.empty())
    recording.notices.push_back({NoticeKind::kMissingData, "No frame was timed after the warm-up."});
  return recording;
}

}  // namespace hotwarp::import
