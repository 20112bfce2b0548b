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
#include "measure/views/code_lanes.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::measure {
namespace {

using Kind = TimelineView::Kind;

// More lanes than these do not fit a screen, and more names would crowd the marks out of the file.
constexpr std::size_t kMostStreams = 12, kMostThreads = 4, kMostLevels = 8, kMostNames = 600;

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
    const std::string whole = kernel_name(timeline.kernels[first_launch[name]]);
    return view.label(Kind::kKernel, short_name(whole), kernel_key(whole));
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

void add_gpu_work(const View& timeline, const std::vector<Index>& kernels, ViewBuilder& view) {
  const std::vector<Index> lanes = add_stream_lanes(timeline, view);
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

TimelineView make_view(const View& timeline, const StageTree& tree, const Scope& scope, const FoundLoops& loops) {
  const std::optional<Interval> typical_step = loops.steps ? std::optional(loops.steps->typical) : std::nullopt;
  const Interval extent{scope.span.intervals().front().start, scope.span.intervals().back().end};
  const Interval exact = exact_stretch(timeline, extent, typical_step);
  ViewBuilder builder(extent, exact);
  CodeLanes code(timeline, loops, builder);
  const HostLanes lanes = add_host_lanes(timeline, builder);
  const std::uint64_t hidden_ranges = add_ranges(timeline, tree, lanes, builder);
  add_calls(timeline, lanes, builder);
  const std::vector<Index> kernels = label_kernels(timeline, builder);
  add_gpu_work(timeline, kernels, builder);
  add_time_set(without_busy_times(scope.span, timeline), "GPU idle", {Kind::kIdle, "GPU idle"}, builder);
  const char* left_out = scope.range_instances > 0 ? "start-up, or outside the range" : "one-time start-up";
  add_time_set(TimeSet({extent}) - scope.span, "Left out", {Kind::kLeftOut, left_out}, builder);
  code.add_loops();
  // The host runs ahead, so the work of the stretch's first step was launched before it.
  const auto first =
      std::ranges::partition_point(timeline.ops, [&](const GpuOp& op) { return op.start < exact.start; });
  const bool is_small = timeline.calls.size() <= TimelineView::kMostMarks / 10;
  const Nanos launched =
      first != timeline.ops.end() && (*first).call != kNoIndex ? timeline.calls[(*first).call].start : exact.start;
  code.add_frames(is_small ? extent : Interval{std::min(launched, exact.start), exact.end});
  auto launches = code.launches(kernels);

  TimelineView view = std::move(builder).finish();
  view.launches = std::move(launches);
  view.hidden_ranges = hidden_ranges;
  if (typical_step) view.typical_step = {typical_step->start - extent.start, typical_step->end - extent.start};

  return view;
}

}  // namespace hotwarp::measure
