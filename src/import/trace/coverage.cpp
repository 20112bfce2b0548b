#include "import/trace/coverage.hpp"

#include <algorithm>
#include <utility>

namespace hotwarp::import {

std::optional<Interval> Coverage::start_profiler(Nanos time, std::uint32_t correlation) {
  const std::optional<Nanos> stopped = std::exchange(stopped_, {});
  if (!has_started_profiler()) {
    start_ = time;
    first_correlation_ = correlation;
    return std::nullopt;
  }
  if (!stopped) return std::nullopt;
  pauses_[time] = *stopped;
  return Interval{*stopped, time};
}

void Coverage::attach(Nanos time) {
  if (!own_pauses_.empty()) {
    own_pauses_.back().end = std::max(time, own_pauses_.back().start);
  } else if (!start_) {
    start_ = time;
    starts_late_ = true;
  }
}

const Interval* Coverage::own_pause_at(Nanos time) const {
  const auto pause =
      std::partition_point(own_pauses_.begin(), own_pauses_.end(), [&](Interval one) { return one.end <= time; });
  return pause != own_pauses_.end() && pause->start <= time ? &*pause : nullptr;
}

bool Coverage::holds(Nanos time) const {
  const auto pause = pauses_.upper_bound(time);
  return !is_early(time) && (!stopped_ || time < *stopped_) && (pause == pauses_.end() || time < pause->second) &&
         own_pause_at(time) == nullptr;
}

std::optional<Coverage::Part> Coverage::clip(Nanos start, std::optional<Nanos> end) const {
  if (stopped_ && start >= *stopped_) return std::nullopt;
  Part part{std::max(start, start_.value_or(start)), stopped_ ? stopped_ : end};
  if (const Interval* pause = own_pause_at(part.start)) part.start = pause->end;
  if (const Interval* pause = own_pause_at(part.end.value_or(kLatestTime - 1))) part.end = pause->start;
  return has_edges() && part.end && *part.end < part.start ? std::nullopt : std::optional(part);
}

std::optional<CaptureRange> Coverage::capture_range() const {
  if (has_started_profiler()) return CaptureRange::kFromProfilerStart;
  const bool ends_early = !own_pauses_.empty() && own_pauses_.back().end == kLatestTime;
  return starts_late_ || ends_early ? std::optional(CaptureRange::kWindow) : std::nullopt;
}

void end_before_unfinished_graph(Timeline& timeline) {
  constexpr Nanos kSoonAfterNs = 100'000'000;  // Few nodes run for this long, and the flush comes far later.
  if (!timeline.own_tracing || timeline.own_tracing->pauses.empty()) return;
  Interval& last = timeline.own_tracing->pauses.back();
  Index first = kNoIndex;
  for (const GpuOp& op : timeline.ops) {
    if (last.end == kLatestTime && op.end > last.start + kSoonAfterNs && op.duration() > kSoonAfterNs &&
        op.call != kNoIndex && timeline.role(timeline.calls[op.call]) == ApiRole::kGraphLaunch)
      first = std::min(first, op.call);
  }
  if (first == kNoIndex || first == 0) return;
  last.start = timeline.calls[first].start;
  timeline.calls.resize(first);
  std::erase_if(timeline.ops, [&](const GpuOp& op) { return op.call != kNoIndex && op.call >= first; });
  std::erase_if(timeline.sync_targets, [&](const SyncTarget& target) { return target.call >= first; });
}

}  // namespace hotwarp::import
