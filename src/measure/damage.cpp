#include "measure/damage.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"

namespace hotwarp::measure {

namespace {

// The host's and the device's clocks can drift this far apart in a long trace.
constexpr Nanos kDriftNs = 1'000'000;

constexpr const char* kTraceNodes =
    "Trace graphs node by node, with `hotwarp profile` or `nsys profile --cuda-graph-trace=node`";

bool has_no_time(const View& timeline, const GpuOp& op) {
  if (op.call == kNoIndex) return op.start == 0 && op.end == 0;
  constexpr Nanos kFarMoreThanDriftNs = 1000 * kDriftNs;
  const Nanos launched = timeline.calls[op.call].start;
  return (op.start == 0 && (op.end == 0 || launched > kDriftNs)) || op.start < launched - kFarMoreThanDriftNs;
}

// The branches of a graph may carry one stream's id, and page migrations belong to no stream.
bool keeps_stream_order(const View& timeline, const GpuOp& op) {
  return op.call != kNoIndex && timeline.role(timeline.calls[op.call]) != ApiRole::kGraphLaunch &&
         !timeline.is_migration(op);
}

bool outlasts(const GpuOp& op, Nanos limit) { return op.end - limit > std::max(kDriftNs, op.duration() / 2); }

// A kernel cannot end long after the later work of its stream. Only the very next can overlap it, by a dependent
// launch.
void mark_overtaken(const View& timeline, std::vector<bool>& is_overlong) {
  std::vector<std::array<Index, 2>> earlier(timeline.streams.size(), {kNoIndex, kNoIndex});
  for (Index i = 0; i < timeline.ops.size(); ++i) {
    const GpuOp& op = timeline.ops[i];
    if (!keeps_stream_order(timeline, op)) continue;
    auto& [before_last, last] = earlier[op.stream];
    if (before_last != kNoIndex && outlasts(timeline.ops[before_last], op.end) &&
        timeline.ops[before_last].call < op.call)
      is_overlong[before_last] = true;
    before_last = std::exchange(last, i);
  }
}

// Nor can it end long after a wait for it returned.
void mark_outlasting_waits(const View& timeline, std::vector<bool>& is_overlong) {
  const auto is_on_first = [&](const Stream& one) { return one.device == timeline.streams.front().device; };
  const bool has_one_device = std::all_of(timeline.streams.begin(), timeline.streams.end(), is_on_first);
  std::vector<std::vector<Index>> waits(timeline.streams.size() + 1);  // For each stream, then for the device.
  for (Index i = 0; i < timeline.calls.size() && has_one_device; ++i) {
    if (timeline.role(timeline.calls[i]) == ApiRole::kDeviceSync) waits.back().push_back(i);
  }
  for (const auto& [call, stream, event] : timeline.sync_targets) {
    if (stream != kNoIndex && timeline.role(timeline.calls[call]) == ApiRole::kStreamSync)
      waits[stream].push_back(call);
  }
  for (Index i = 0; i < timeline.ops.size(); ++i) {
    const GpuOp& op = timeline.ops[i];
    if (op.duration() <= kDriftNs || op.call == kNoIndex || timeline.is_migration(op)) continue;
    for (const std::vector<Index>* list : {&waits[op.stream], &waits.back()}) {
      const auto next = std::upper_bound(list->begin(), list->end(), op.call);
      if (next == list->end()) continue;
      const ApiCall& wait = timeline.calls[*next];
      // Another thread may work in another context.
      if (wait.thread == timeline.calls[op.call].thread && op.start < wait.end && outlasts(op, wait.end))
        is_overlong[i] = true;
    }
  }
}

// A trace can begin in mid-capture, and any thread's launches can go into the graph.
TimeSet capture_times(const View& timeline) {
  std::vector<Interval> times;
  Nanos since = -kLatestTime / 2;
  int open = 0;
  for (const ApiCall& call : timeline.calls) {
    if (timeline.role(call) == ApiRole::kBeginCapture && open++ == 0) since = call.start;
    if (timeline.role(call) != ApiRole::kEndCapture) continue;
    open = std::max(open - 1, 0);
    times.push_back({std::exchange(since, open == 0 ? call.end : since), call.end});
  }
  if (open > 0) times.push_back({since, kLatestTime / 2});
  return TimeSet(std::move(times));
}

// How many of the intervals reach into the analysed time, and how much of it they take.
Tally tally_within(const TimeSet& times, const Scope& scope) {
  Tally tally;
  for (const Interval interval : times.intervals()) {
    if (const Nanos ns = scope.span.within(interval); ns > 0) tally += {1, ns};
  }
  return tally;
}

}  // namespace

Damage::Damage(const View& timeline, ImpossibleWork removed) : removed_(std::move(removed)) {
  for (const Range& range : timeline.ranges) {
    if (range.was_left_open) open_ranges_.push_back(timeline.range_names[range.name]);
  }
  find_lost_launches(timeline);
  if (!timeline.ops.empty()) find_unexplained_waits(timeline);
}

std::pair<View, ImpossibleWork> without_impossible_work(View timeline) {
  ImpossibleWork removed{{}, {}, std::vector<bool>(timeline.calls.size())};
  const auto remove = [&](std::vector<Nanos>& launched, auto is_impossible) {
    timeline.ops = timeline.ops.where([&](const GpuOp& op, Index index) {
      if (!is_impossible(op, index)) return true;
      if (op.call != kNoIndex) removed.by_call[op.call] = true;
      launched.push_back(op.call == kNoIndex ? kLatestTime : timeline.calls[op.call].start);
      return false;
    });
  };
  remove(removed.untimed, [&](const GpuOp& op, Index /*index*/) { return has_no_time(timeline, op); });
  std::vector<bool> is_overlong(timeline.ops.size());
  mark_overtaken(timeline, is_overlong);
  mark_outlasting_waits(timeline, is_overlong);
  if (std::ranges::find(is_overlong, true) != is_overlong.end())
    remove(removed.overlong, [&](const GpuOp& /*op*/, Index index) -> bool { return is_overlong[index]; });
  return {std::move(timeline), std::move(removed)};
}

void Damage::find_lost_launches(const View& timeline) {
  const std::vector<bool>& was_removed = removed_.by_call;
  std::vector<bool> has_work(timeline.calls.size());
  std::size_t unmatched = 0;
  // Launches after this one, and after the last wait, may simply not have run before the trace ended.
  Index last_run = 0;
  for (const GpuOp& op : timeline.ops) {
    if (op.call != kNoIndex) {
      has_work[op.call] = true;
      last_run = std::max(last_run, op.call);
    } else if (op.kind != GpuOp::Kind::kTransfer) {
      ++unmatched;
    }
  }
  // But where none ran at all, the kernels were not recorded.
  if (std::ranges::all_of(timeline.ops, [](const GpuOp& op) { return op.kind == GpuOp::Kind::kTransfer; }))
    last_run = kNoIndex;
  std::vector<Index> idle_launches;
  const TimeSet captures = capture_times(timeline);
  for (Index i = 0; i < timeline.calls.size(); ++i) {
    const ApiRole role = timeline.role(timeline.calls[i]);
    if (role == ApiRole::kDeviceSync) last_run = std::max(last_run, i);
    launches_graphs_ |= role == ApiRole::kGraphLaunch;
    const bool launches = role == ApiRole::kLaunch || role == ApiRole::kGraphLaunch;
    if (was_removed[i] || (launches && !has_work[i] && !captures.contains(timeline.calls[i].start)))
      idle_launches.push_back(i);
  }
  std::erase_if(idle_launches, [&](Index call) { return call > last_run && !was_removed[call]; });
  // Some tables do not say which call a kernel is from.
  if (idle_launches.size() <= unmatched && removed_.untimed.empty() && removed_.overlong.empty()) return;
  if (idle_launches.empty()) return;

  // Lost work would have run before the next that is there.
  std::vector<Nanos> next_start(timeline.calls.size() + 1, kLatestTime / 2);
  for (const GpuOp& op : timeline.ops) {
    if (op.call != kNoIndex) next_start[op.call] = std::min(next_start[op.call], op.start);
  }
  for (std::size_t i = timeline.calls.size(); i-- > 0;) next_start[i] = std::min(next_start[i], next_start[i + 1]);
  for (const Index call : idle_launches) {
    if (!was_removed[call]) lost_launches_.push_back(timeline.calls[call].start);
    after_losses_.append({timeline.calls[call].start, next_start[call + 1]});
  }
  after_losses_ = without_busy_times(after_losses_, timeline);
}

// What a wait is for has been queued already, so the GPU has no reason to idle during it.
void Damage::find_unexplained_waits(const View& timeline) {
  constexpr Nanos kLongestWakeUpNs = 100'000;      // Of a thread that slept through the wait.
  constexpr std::uint64_t kFewValuesBytes = 4096;  // Reading these back is a wait, and copies next to nothing.
  std::vector<bool> reads_back(timeline.calls.size());
  for (const GpuOp& op : timeline.ops) {
    const Transfer* copy = op.call == kNoIndex ? nullptr : timeline.transfer(op);
    if (copy != nullptr && copy->kind.direction == Direction::kDeviceToHost && copy->bytes <= kFewValuesBytes)
      reads_back[op.call] = true;
  }
  TimeSet waits;
  bool may_trim_pool = false;  // A pool gives its memory back inside the next wait.
  for (Index i = 0; i < timeline.calls.size(); ++i) {
    const ApiCall& call = timeline.calls[i];
    may_trim_pool |= timeline.role(call) == ApiRole::kPoolFree;
    if (!is_sync(timeline.role(call)) && !reads_back[i]) continue;
    if (!std::exchange(may_trim_pool, false) && call.duration() > kLongestWakeUpNs) waits.append(call);
  }
  if (waits.duration() == 0) return;
  const TimeSet idle = without_busy_times(waits, timeline, kLongestWakeUpNs) -
                       TimeSet({timeline.overheads.begin(), timeline.overheads.end()}) - after_losses_;
  for (const Interval stretch : idle.intervals()) {
    if (stretch.duration() > kLongestWakeUpNs) unexplained_waits_.append(stretch);
  }
}

// A few late wake-ups happen on any busy host. A tenth of the run, again and again, is no such accident.
bool Damage::has_hidden_work(const Scope& scope) const {
  constexpr double kLeastShare = 0.1;
  constexpr std::uint64_t kFewestWaits = 3;
  const Tally waits = tally_within(unexplained_waits_, scope);
  return ratio(waits.total_ns, scope.span.duration()) > kLeastShare &&
         (launches_graphs_ || waits.count >= kFewestWaits);
}

Notices Damage::notices(const Scope& scope, const Scope& judged, const std::string& range) const {
  Notices notices;
  const auto add = [&](NoticeKind kind, const std::vector<Nanos>& launched, const char* noun, const std::string& rest) {
    const auto is_inside = [&](Nanos time) {
      return range.empty() || time == kLatestTime || scope.host.contains(time);
    };
    if (const auto count = std::count_if(launched.begin(), launched.end(), is_inside); count > 0)
      notices.push_back({kind, strf("{} {}", format_plural(count, noun), rest)});
  };
  add(NoticeKind::kImpossibleTimes, removed_.untimed, "GPU operation",
      "had no valid timestamps, so GPU totals are too low. Synchronize before the profiler stops, or trace a shorter "
      "part.");
  add(NoticeKind::kImpossibleTimes, removed_.overlong, "GPU operation",
      "seemed to outlast later work of the same stream, or a wait that returned, and had to be left out. Capture the "
      "run again.");
  add(NoticeKind::kDroppedRecords, lost_launches_, "launch",
      strf("ran nothing in the trace, so GPU totals are too low: records were lost, or the launches failed. {}, and "
           "check the launches' errors.",
           launches_graphs_ ? kTraceNodes : "Trace a shorter part"));
  if (has_hidden_work(judged)) {
    const Tally waits = tally_within(unexplained_waits_, scope);
    notices.push_back(
        {NoticeKind::kHiddenWork,
         strf("For {}, in {}, the host waited while no traced work ran. The GPU may have run graphics, another process "
              "or a graph's loop, of which only the first iteration is traced. Trace on an idle GPU{}.",
              format_duration(waits.total_ns), format_plural(waits.count, "wait"),
              launches_graphs_ ? ", and launch a loop's body from the host while tracing" : "")});
  }
  if (!open_ranges_.empty()) {
    const bool is_analysed = std::count(open_ranges_.begin(), open_ranges_.end(), range) > 0;
    notices.push_back({is_analysed ? NoticeKind::kCutShort : NoticeKind::kUnfinished,
                       strf("{} never ended (`{}`), and each is taken to last until the trace's end. Pop every range "
                            "before the capture stops.",
                            format_plural(open_ranges_.size(), "range"), is_analysed ? range : open_ranges_.front())});
  }
  return notices;
}

Nanos Damage::doubtful_idle_ns(const Scope& scope) const {
  const Nanos hidden_ns = has_hidden_work(scope) ? tally_within(unexplained_waits_, scope).total_ns : 0;
  return tally_within(after_losses_, scope).total_ns + hidden_ns;
}

Notices check_totals(const ProcessReport& report) {
  std::uint64_t launches = 0;
  for (const ApiTotal& call : report.api_calls)
    launches += api_role(call.name) == ApiRole::kLaunch ? call.time.count : 0;
  if (launches > 0 && report.kernels.empty()) {
    return {{NoticeKind::kDroppedRecords,
             strf("The summary lists {} but no kernel, so GPU totals are missing. Add its table of kernels "
                  "(`nsys stats --report cuda_gpu_kern_sum`), or give the trace itself.",
                  format_plural(launches, "launch"))}};
  }
  const auto launches_graph = [](const ApiTotal& call) { return api_role(call.name) == ApiRole::kGraphLaunch; };
  const auto graphs = std::find_if(report.api_calls.begin(), report.api_calls.end(), launches_graph);
  const TimeBreakdown& time = report.time;
  // Several threads can wait for the same work, hence the factor.
  const Nanos work_ns = time.kernel_ns.value_or(0) + time.transfer_ns.value_or(0);
  if (graphs == report.api_calls.end() || !time.kernel_ns || time.sync_ns <= 2 * work_ns) return {};
  return {
      {NoticeKind::kHiddenWork,
       strf("The host waited for {}, but the tables hold only {} of GPU work: they leave out the kernels of {}. {}.",
            format_duration(*time.sync_ns), format_duration(work_ns), format_plural(graphs->time.count, "graph launch"),
            kTraceNodes)}};
}

}  // namespace hotwarp::measure
