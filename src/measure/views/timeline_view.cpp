#include "measure/views/timeline_view.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"
#include "measure/scope.hpp"
#include "measure/stage_tree.hpp"
#include "model/kernel_name.hpp"

namespace hotwarp::measure {
namespace {

using Kind = TimelineView::Kind;
using Mark = TimelineView::Mark;

// More lanes than these do not fit a screen, and more names would crowd the marks out of the file.
constexpr std::size_t kMostStreams = 12, kMostThreads = 4, kMostLevels = 8, kMostNames = 600, kLongestName = 80;

// Which of the items are among the `count` heaviest.
std::vector<bool> heaviest(const std::vector<double>& weights, std::size_t count) {
  std::vector<std::size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  const auto last = order.begin() + static_cast<std::ptrdiff_t>(std::min(count, order.size()));
  std::nth_element(order.begin(), last, order.end(), [&](auto a, auto b) { return weights[a] > weights[b]; });
  std::vector<bool> chosen(weights.size());
  std::for_each(order.begin(), last, [&](std::size_t item) { chosen[item] = true; });
  return chosen;
}

void append_mark(std::vector<Mark>& marks, const Mark& next, Nanos resolution_ns) {
  if (marks.empty() || marks.back().stays_exact || next.stays_exact ||
      std::max(marks.back().end, next.end) - marks.back().start > resolution_ns) {
    return marks.push_back(next);
  }
  Mark& last = marks.back();
  if (next.longest_ns > last.longest_ns) std::tie(last.label, last.longest_ns) = std::pair(next.label, next.longest_ns);
  last.busy_ns += std::clamp(next.end - last.end, Nanos{0}, next.busy_ns);
  last.end = std::max(last.end, next.end);
  last.count += next.count;
  last.bytes += next.bytes;
}

// Takes each lane's events in order. Whenever there are too many marks, it merges them at a coarser resolution.
class ViewBuilder {
 public:
  ViewBuilder(Interval extent, Interval exact_stretch) : extent_(extent) {
    view_.duration_ns = extent.duration();
    view_.exact_stretch = on_own_clock(exact_stretch);
  }

  Index label(Kind kind, std::string_view name) {
    const auto [entry, is_new] = labels_.try_emplace({kind, elide(name, kLongestName)}, view_.labels.size());
    if (is_new) view_.labels.push_back({kind, entry->first.second});
    return entry->second;
  }

  Index lane(std::string group, std::string name, Kind kind) {
    view_.lanes.push_back({std::move(group), std::move(name), kind});
    return static_cast<Index>(view_.lanes.size() - 1);
  }

  void add(Index lane, Interval when, Index label, std::uint64_t bytes = 0) {
    if (when.end < extent_.start || when.start > extent_.end) return;
    when = on_own_clock(when);
    const bool stays_exact = when.end > view_.exact_stretch.start && when.start < view_.exact_stretch.end &&
                             ++exact_marks_ <= TimelineView::kMostMarks / 2;
    append(view_.lanes[lane].marks, {when, label, 1, when.duration(), when.duration(), bytes, stays_exact});
    while (marks_ > TimelineView::kMostMarks) coarsen();
  }

  TimelineView finish() && {
    std::erase_if(view_.lanes, [](const TimelineView::Lane& lane) { return lane.marks.empty(); });
    return std::move(view_);
  }

 private:
  Interval on_own_clock(Interval when) const {
    const auto shift = [&](Nanos time) { return std::clamp(time, extent_.start, extent_.end) - extent_.start; };
    return {shift(when.start), shift(when.end)};
  }

  void append(std::vector<Mark>& marks, const Mark& mark) {
    const std::size_t before = marks.size();
    append_mark(marks, mark, view_.resolution_ns);
    marks_ += marks.size() - before;
  }

  // By half again each time: close to the finest resolution that fits, in at most a hundred rounds.
  void coarsen() {
    constexpr Nanos kFinestNs = 100;
    view_.resolution_ns = std::max(kFinestNs, view_.resolution_ns + view_.resolution_ns / 2);
    marks_ = 0;
    for (TimelineView::Lane& lane : view_.lanes) {
      for (const Mark& mark : std::exchange(lane.marks, {})) append(lane.marks, mark);
    }
  }

  Interval extent_;
  TimelineView view_;
  std::map<std::pair<Kind, std::string>, Index> labels_;
  std::size_t marks_ = 0, exact_marks_ = 0;
};

// A label for each item. Those that take least time share one.
template <class MakeLabel>
std::vector<Index> label_heaviest(const std::vector<double>& time_ns, Index other, MakeLabel make_label) {
  const std::vector<bool> is_named = heaviest(time_ns, kMostNames);
  std::vector<Index> labels(time_ns.size(), other);
  for (Index item = 0; item < labels.size(); ++item) {
    if (is_named[item]) labels[item] = make_label(item);
  }
  return labels;
}

// By Timeline::kernels, in which one kernel appears once for each of its shapes.
std::vector<Index> label_kernels(const View& timeline, ViewBuilder& view) {
  StringPool names;
  std::vector<Index> name_of, first_launch;
  for (const KernelLaunch& launch : timeline.kernels) {
    name_of.push_back(names.intern(launch.full_name));
    first_launch.resize(names.size(), static_cast<Index>(name_of.size() - 1));
  }
  std::vector<double> time_ns(names.size());
  for (const GpuOp& op : timeline.ops) {
    if (op.kind == GpuOp::Kind::kKernel) time_ns[name_of[op.what]] += op.duration();
  }
  const auto labels = label_heaviest(time_ns, view.label(Kind::kKernel, "(a minor kernel)"), [&](Index name) {
    return view.label(Kind::kKernel, short_name(kernel_name(timeline.kernels[first_launch[name]])));
  });
  for (Index& name : name_of) name = labels[name];
  return name_of;
}

struct HostLanes {
  std::vector<Index> first_level;  // By thread, followed by the deeper levels; kNoIndex for a minor thread.
  std::vector<Index> calls;
};

HostLanes add_host_lanes(const View& timeline, ViewBuilder& view) {
  std::vector<double> events(timeline.threads.size());
  for (const ApiCall& call : timeline.calls) ++events[call.thread];
  for (const Range& range : timeline.ranges) ++events[range.thread];
  const std::vector<bool> is_major = heaviest(events, kMostThreads);
  HostLanes lanes{std::vector(events.size(), kNoIndex), std::vector(events.size(), kNoIndex)};
  for (std::size_t thread = 0; thread < events.size(); ++thread) {
    if (!is_major[thread]) continue;
    const std::string group = strf("Thread {}", timeline.threads[thread]);
    lanes.first_level[thread] = view.lane(group, "Stages", Kind::kStage);
    for (std::size_t level = 1; level < kMostLevels; ++level) view.lane(group, "Stages", Kind::kStage);
    lanes.calls[thread] = view.lane(group, "CUDA calls", Kind::kCall);
  }
  std::replace(lanes.calls.begin(), lanes.calls.end(), kNoIndex, view.lane("Other threads", "CUDA calls", Kind::kCall));
  return lanes;
}

// Returns how many have no lane.
std::uint64_t add_ranges(const View& timeline, const StageTree& tree, const HostLanes& lanes, ViewBuilder& view) {
  std::vector<double> time_ns(timeline.range_names.size());
  for (const Range& range : timeline.ranges) time_ns[range.name] += range.duration();
  const auto labels = label_heaviest(time_ns, view.label(Kind::kStage, "(a minor stage)"),
                                     [&](Index name) { return view.label(Kind::kStage, timeline.range_names[name]); });
  std::vector<std::uint8_t> levels(timeline.ranges.size());
  std::uint64_t hidden = 0;
  for (Index i = 0; i < timeline.ranges.size(); ++i) {
    const Range& range = timeline.ranges[i];
    if (const Index parent = tree.parent_range(i); parent != kNoIndex) levels[i] = levels[parent] + 1;
    if (levels[i] < kMostLevels && lanes.first_level[range.thread] != kNoIndex) {
      view.add(lanes.first_level[range.thread] + levels[i], range, labels[range.name]);
    } else {
      ++hidden;
    }
  }
  return hidden;
}

void add_calls(const View& timeline, const HostLanes& lanes, ViewBuilder& view) {
  std::vector<double> time_ns(timeline.functions.size());
  for (const ApiCall& call : timeline.calls) time_ns[call.function] += call.duration();
  const auto labels = label_heaviest(time_ns, view.label(Kind::kCall, "(a minor call)"), [&](Index function) {
    const auto& [name, role] = timeline.functions[function];
    return view.label(is_sync(role) ? Kind::kWait : Kind::kCall, name);
  });
  for (const ApiCall& call : timeline.calls) view.add(lanes.calls[call.thread], call, labels[call.function]);
}

// By stream: the lane of its kernels. That of its copies is the next.
std::vector<Index> add_stream_lanes(const View& timeline, ViewBuilder& view) {
  std::vector<double> time_ns(timeline.streams.size());
  for (const GpuOp& op : timeline.ops) time_ns[op.stream] += op.duration();
  const std::vector<bool> is_major = heaviest(time_ns, kMostStreams);
  std::set<std::tuple<std::uint32_t, std::uint64_t, Index>> in_order;
  for (Index i = 0; i < time_ns.size(); ++i) {
    if (is_major[i]) in_order.emplace(timeline.streams[i].device, timeline.streams[i].id, i);
  }
  const auto add_pair = [&](const std::string& group, const std::string& name, const std::string& copies) {
    const Index kernels = view.lane(group, name, Kind::kKernel);
    view.lane(group, copies, Kind::kCopy);
    return kernels;
  };
  std::vector<Index> lanes(time_ns.size(), kNoIndex);
  for (const auto& [device, id, stream] : in_order) {
    lanes[stream] = add_pair(strf("GPU {}", device), strf("Stream {}", id), strf("Copies {}", id));
  }
  std::replace(lanes.begin(), lanes.end(), kNoIndex, add_pair("Other streams", "Kernels", "Copies"));
  return lanes;
}

void add_gpu_work(const View& timeline, ViewBuilder& view) {
  const std::vector<Index> lanes = add_stream_lanes(timeline, view), kernels = label_kernels(timeline, view);
  const Index graph = view.label(Kind::kKernel, "CUDA graph");
  std::map<TransferKind, Index> copies;
  for (const GpuOp& op : timeline.ops) {
    if (const Transfer* transfer = timeline.transfer(op)) {
      const auto [entry, is_new] = copies.try_emplace(transfer->kind);
      if (is_new) entry->second = view.label(Kind::kCopy, describe(transfer->kind));
      view.add(lanes[op.stream] + 1, op, entry->second, transfer->bytes);
    } else {
      view.add(lanes[op.stream], op, op.kind == GpuOp::Kind::kKernel ? kernels[op.what] : graph);
    }
  }
}

// Where every event is drawn. It starts at a typical step or mid-run, and takes at most about a third of the marks.
Interval exact_stretch(const View& timeline, Interval extent, std::optional<Interval> typical_step) {
  constexpr std::ptrdiff_t kOfEachKind = TimelineView::kMostMarks / 10;
  Interval stretch{timeline.ops.empty() ? extent.start : timeline.ops[timeline.ops.size() / 2].start, extent.end};
  if (typical_step) stretch.start = typical_step->start;
  const auto shorten = [&](const auto& events) {
    const auto first =
        std::partition_point(events.begin(), events.end(), [&](Interval one) { return one.start < stretch.start; });
    if (events.end() - first > kOfEachKind) stretch.end = std::min(stretch.end, first[kOfEachKind].start);
  };
  shorten(timeline.calls);
  shorten(timeline.ops);
  shorten(timeline.ranges);
  return stretch;
}

void add_time_set(const TimeSet& times, const char* lane_name, const TimelineView::Label& label, ViewBuilder& view) {
  const Index lane = view.lane("Run", lane_name, label.kind), name = view.label(label.kind, label.name);
  for (const Interval& interval : times.intervals()) view.add(lane, interval, name);
}

}  // namespace

TimelineView make_view(const View& timeline, const StageTree& tree, const Scope& scope,
                       std::optional<Interval> typical_step) {
  if (scope.span.duration() == 0) return {};
  const Interval extent{scope.span.intervals().front().start, scope.span.intervals().back().end};
  ViewBuilder builder(extent, exact_stretch(timeline, extent, typical_step));
  const HostLanes lanes = add_host_lanes(timeline, builder);
  const std::uint64_t hidden_ranges = add_ranges(timeline, tree, lanes, builder);
  add_calls(timeline, lanes, builder);
  add_gpu_work(timeline, builder);
  add_time_set(without_busy_times(scope.span, timeline), "GPU idle", {Kind::kIdle, "GPU idle"}, builder);
  const char* left_out = scope.range_instances > 0 ? "start-up, or outside the range" : "one-time start-up";
  add_time_set(TimeSet({extent}) - scope.span, "Left out", {Kind::kLeftOut, left_out}, builder);

  TimelineView view = std::move(builder).finish();
  view.hidden_ranges = hidden_ranges;
  if (typical_step) view.typical_step = {typical_step->start - extent.start, typical_step->end - extent.start};

  return view;
}

}  // namespace hotwarp::measure
