#include "model/runs/timeline_builder.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/parallel.hpp"
#include "base/sort.hpp"
#include "model/runs/launchers.hpp"

namespace hotwarp::inline model {
namespace {

template <class Event>
void sort_outer_first(std::vector<Event>& events) {
  sort_nearly_sorted(
      events, [](const Event& a, const Event& b) { return a.start != b.start ? a.start < b.start : a.end > b.end; });
}

// Finds a call by its correlation id.
class CallIndex {
 public:
  explicit CallIndex(std::size_t calls) { entries_.reserve(calls); }

  void add(std::uint32_t correlation, Index call) {
    if (correlation != 0) entries_.push_back(std::uint64_t{correlation} << 32U | call);
  }
  void seal() { sort_nearly_sorted(entries_, std::less()); }

  Index find(std::uint32_t correlation) {
    // Work mostly runs in the order it was launched, so look just past the last hit first.
    constexpr std::size_t kNear = 32;
    const std::uint64_t key = std::uint64_t{correlation} << 32U;
    const bool is_near = last_ + kNear < entries_.size() && entries_[last_] < key && entries_[last_ + kNear] >= key;
    const auto from = entries_.begin() + static_cast<std::ptrdiff_t>(is_near ? last_ : 0);
    const auto found = std::lower_bound(from, is_near ? from + kNear : entries_.end(), key);
    if (found == entries_.end() || *found >> 32U != correlation) return kNoIndex;
    last_ = static_cast<std::size_t>(found - entries_.begin());
    return static_cast<Index>(*found);
  }

 private:
  std::vector<std::uint64_t> entries_;
  std::size_t last_ = 0;
};

// A runtime call encloses the driver calls it makes, and some exports list a call twice. Only the outermost stays.
void fold_nested_calls(Timeline& timeline, CallIndex& index) {
  std::vector<Index> outer_of_thread(timeline.threads.size(), kNoIndex);
  Index kept = 0;
  for (ApiCall call : timeline.calls) {
    if (timeline.role(call) == ApiRole::kStartUp) {
      timeline.overheads.push_back({{call.start, call.end}, Overhead::Kind::kStartUp, call.thread});
    }
    Index& outer = outer_of_thread[call.thread];
    const bool follows = outer == kNoIndex || call.start >= timeline.calls[outer].end;
    if (follows || call.end > timeline.calls[outer].end) {
      if (!follows) call.start = timeline.calls[outer].end;  // Times rounded to microseconds can overlap.
      outer = kept++;
      timeline.calls[outer] = call;
    }
    index.add(call.correlation, outer);
  }
  timeline.calls.resize(kept);
  sort_outer_first(timeline.overheads);
  index.seal();
}

// By a dependent launch a kernel starts early, and waits there for the one before it on its stream. The branches of a
// graph overlap as well, and may carry one stream's id, so its kernels stay as they are.
void leave_out_dependent_waits(Timeline& timeline) {
  std::vector<Interval> last(timeline.streams.size(), {-kLatestTime, -kLatestTime});
  bool has_moved = false;
  for (GpuOp& op : timeline.ops) {
    if (op.kind != GpuOp::Kind::kKernel || op.call == kNoIndex ||
        timeline.role(timeline.calls[op.call]) != ApiRole::kLaunch)
      continue;
    const Interval before = std::exchange(last[op.stream], op);
    if (before.start >= op.start || before.end <= op.start || before.end >= op.end) continue;
    op.start = before.end;
    has_moved = true;
  }
  if (has_moved) sort_outer_first(timeline.ops);
}

std::uint16_t next_small_index(std::size_t used, std::string_view what) {
  if (used > std::numeric_limits<std::uint16_t>::max()) {
    throw Error(strf("one process has more than 65,536 {}", what), "Trace a shorter part of the program.");
  }
  return static_cast<std::uint16_t>(used);
}

}  // namespace

TimelineBuilder::TimelineBuilder(ProcessId process, std::string verbatim_range)
    : verbatim_range_(std::move(verbatim_range)) {
  timeline_.process = std::move(process);
}

std::uint16_t TimelineBuilder::function(std::string_view api_name) {
  const std::string_view name = plain_api_name(api_name);
  if (const auto found = functions_.find(name); found != functions_.end()) return found->second;
  const std::uint16_t index = next_small_index(functions_.size(), "different API functions");
  timeline_.functions.push_back({std::string(name), api_role(name)});
  return functions_[std::string(name)] = index;
}

std::uint16_t TimelineBuilder::thread(std::int64_t system_id) {
  return threads_.get({system_id}, [&] {
    timeline_.threads.push_back(system_id);
    return next_small_index(timeline_.threads.size() - 1, "threads");
  });
}

Index TimelineBuilder::kernel(const KernelLaunch& launch) {
  const auto [entry, is_new] = kernels_.try_emplace(launch, kernels_.size());
  if (is_new) timeline_.kernels.push_back(launch);
  return entry->second;
}

Index TimelineBuilder::stream(std::uint32_t device, std::uint64_t id) {
  return streams_.get({device, static_cast<std::int64_t>(id)}, [&] {
    timeline_.streams.push_back({.device = device, .id = id});
    return static_cast<Index>(timeline_.streams.size() - 1);
  });
}

Index TimelineBuilder::range_name(std::string_view text) {
  StringPool& names = timeline_.range_names;
  return !text.empty() && text == verbatim_range_ ? names.intern(text) : stage_names_.intern(text, names);
}

void TimelineBuilder::reserve(std::size_t calls, std::size_t ops, std::size_t ranges) {
  timeline_.calls.reserve(calls);
  timeline_.ops.reserve(ops);
  timeline_.ranges.reserve(ranges);
}

bool TimelineBuilder::accept(Interval when) {
  // No event lasts a month; one that seems to has a zero or a garbled time, and would swamp every total.
  constexpr Nanos kLongestEvent = Nanos{30} * 24 * 3600 * 1'000'000'000;
  const bool is_sound = when.start > -kLatestTime / 2 && when.end < kLatestTime && when.start <= when.end &&
                        when.duration() < kLongestEvent;
  if (!is_sound) {
    ++rejected_;
    return false;
  }
  last_end_ = std::max(last_end_, when.end);
  count_towards_total(when.duration());
  return true;
}

// This keeps every later sum of durations from overflowing.
void TimelineBuilder::count_towards_total(Nanos duration_ns) {
  constexpr Nanos kLargestTotal = kLatestTime / 4;
  if (duration_ns > kLargestTotal - total_ns_) {
    throw Error("its events add up to decades, so their times are damaged", "Capture it again.");
  }
  total_ns_ += duration_ns;
}

void TimelineBuilder::add_call(Interval when, std::uint16_t function, std::uint16_t thread, std::uint32_t correlation) {
  if (accept(when)) timeline_.calls.push_back({when, correlation, function, thread});
}

// Until finish(), `call` holds the correlation id.
void TimelineBuilder::add_op(Interval when, GpuOp::Kind kind, Index what, Index stream, std::uint32_t correlation) {
  was_last_op_kept_ = accept(when);
  if (was_last_op_kept_) timeline_.ops.push_back({when, correlation, what, stream, kind});
}

void TimelineBuilder::add_kernel(Interval when, Index kernel, Index stream, std::uint32_t correlation) {
  add_op(when, GpuOp::Kind::kKernel, kernel, stream, correlation);
}

void TimelineBuilder::add_transfer(Interval when, const Transfer& transfer, Index stream, std::uint32_t correlation) {
  add_op(when, GpuOp::Kind::kTransfer, static_cast<Index>(timeline_.transfers.size()), stream, correlation);
  timeline_.transfers.push_back(transfer);
}

void TimelineBuilder::add_graph(Interval when, std::uint32_t graph_id, Index stream, std::uint32_t correlation) {
  add_op(when, GpuOp::Kind::kGraph, graph_id, stream, correlation);
}

void TimelineBuilder::add_sync_target(std::uint32_t correlation, Index stream, std::optional<std::uint64_t> event) {
  timeline_.sync_targets.push_back({correlation, stream, event});
}

void TimelineBuilder::add_range(Nanos start, std::optional<Nanos> end, Index name, std::uint16_t thread) {
  const Interval when{start, end.value_or(start)};
  if (!accept(when)) return;
  if (!end) open_ranges_.push_back(static_cast<Index>(timeline_.ranges.size()));
  timeline_.ranges.push_back({when, name, thread, !end});
}

void TimelineBuilder::add_overhead(Interval when, Overhead::Kind kind, std::uint16_t thread) {
  const Nanos programs_end = last_end_;  // A profiler's last flush is no reason for an open range to last longer.
  if (accept(when)) timeline_.overheads.push_back({when, kind, thread});
  last_end_ = programs_end;
}

void TimelineBuilder::add_page_faults(std::uint64_t gpu, std::uint64_t cpu) {
  timeline_.gpu_page_faults += gpu;
  timeline_.cpu_page_faults += cpu;
}

Timeline TimelineBuilder::finish(Notices& notices) && {
  if (rejected_ > 0)
    notices.push_back({NoticeKind::kImpossibleTimes, strf("Left out {} with impossible times. Capture the run again.",
                                                          format_plural(rejected_, "event"))});
  for (const Index open : open_ranges_) {
    timeline_.ranges[open].end = last_end_;
    count_towards_total(timeline_.ranges[open].duration());
  }
  CallIndex calls(timeline_.calls.size());
  run_together({[&] {
                  sort_outer_first(timeline_.calls);
                  fold_nested_calls(timeline_, calls);
                },
                [&] { sort_outer_first(timeline_.ops); }, [&] { sort_outer_first(timeline_.ranges); }});
  for (GpuOp& op : timeline_.ops) op.call = calls.find(op.call);
  leave_out_dependent_waits(timeline_);
  for (SyncTarget& target : timeline_.sync_targets) target.call = calls.find(target.call);
  std::erase_if(timeline_.sync_targets, [](const SyncTarget& target) { return target.call == kNoIndex; });
  sort_nearly_sorted(timeline_.sync_targets, [](const SyncTarget& a, const SyncTarget& b) { return a.call < b.call; });
  classify_kernels(timeline_);
  return std::move(timeline_);
}

}  // namespace hotwarp::inline model
