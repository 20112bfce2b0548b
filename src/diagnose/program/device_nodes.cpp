#include "diagnose/program/device_nodes.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "diagnose/calibration.hpp"

namespace hotwarp::diagnose {
namespace {

// Work that starts this soon after other work ends was waiting for it.
constexpr Nanos kHandOverNs = 10'000;
constexpr std::uint32_t kMostDevices = 256;

Engine engine_of(const Transfer* transfer) {
  if (transfer == nullptr || !transfer->kind.crosses_bus()) return Engine::kCompute;
  return transfer->kind.direction == Direction::kHostToDevice ? Engine::kUpload : Engine::kDownload;
}

// Work that waits for room starts with a kernel's last wave of blocks, which is at most half of one that has several.
bool hands_over(const GpuOp& from, const GpuOp& to) {
  return from.end + kHandOverNs >= to.start && from.end - to.start <= from.duration() / 2;
}

}  // namespace

DeviceNodes::DeviceNodes(const View& timeline, Schedule& schedule)
    : timeline_(timeline),
      schedule_(schedule),
      nodes_(schedule.device),
      last_in_stream_(timeline.streams.size(), kNoIndex),
      event_in_stream_(last_in_stream_) {
  list_in_launch_order();
  list_in_start_order();
  measure_typical_lags();
  by_end_.resize(nodes_.size());
  std::iota(by_end_.begin(), by_end_.end(), 0);
  sort_nearly_sorted(by_end_, [&](Index a, Index b) { return end_of(a) < end_of(b); });
}

void DeviceNodes::list_in_launch_order() {
  std::vector<std::pair<Index, Index>> order;  // Call and work.
  order.reserve(timeline_.ops.size());
  Index last_call = 0;
  for (Index i = 0; i < timeline_.ops.size(); ++i) {
    const GpuOp& op = timeline_.ops[i];
    if (op.call != kNoIndex) last_call = std::max(last_call, op.call);
    if (!timeline_.is_migration(op)) order.emplace_back(op.call == kNoIndex ? last_call : op.call, i);
  }
  sort_nearly_sorted(order, std::less());
  nodes_.reserve(order.size());
  calls_.reserve(order.size());
  for (const auto& [call, index] : order) {
    const GpuOp& op = timeline_.ops[index];
    const auto device = static_cast<std::uint16_t>(timeline_.streams[op.stream].device % kMostDevices);
    schedule_.devices = std::max<std::size_t>(schedule_.devices, device + 1);
    nodes_.push_back({.op = index,
                      .duration_ns = static_cast<float>(op.duration()),
                      .device = device,
                      .engine = engine_of(timeline_.transfer(op))});
    calls_.push_back(call);
  }
}

void DeviceNodes::list_in_start_order() {
  std::vector<Index>& order = schedule_.by_start;
  order.resize(nodes_.size());
  std::iota(order.begin(), order.end(), 0);
  sort_nearly_sorted(order, [&](Index a, Index b) { return op_of(a).start < op_of(b).start; });
  std::vector<Index> last_on_engine(std::size_t{3} * kMostDevices, kNoIndex);
  before_on_engine_.resize(nodes_.size());
  for (const Index i : order) {
    Index& last = last_on_engine[std::size_t{3} * nodes_[i].device + static_cast<std::size_t>(nodes_[i].engine)];
    before_on_engine_[i] = std::exchange(last, later_of(i, last));
  }
}

void DeviceNodes::measure_typical_lags() {
  constexpr std::size_t kEnough = 20'000;
  std::vector<Nanos> launch_lags, queue_lags, stream_end(timeline_.streams.size(), -kLatestTime);
  for (const GpuOp& op : timeline_.ops) {
    const Nanos free = std::exchange(stream_end[op.stream], op.end);
    if (op.call == kNoIndex || op.kind != GpuOp::Kind::kKernel) continue;
    const ApiCall& call = timeline_.calls[op.call];
    if (call.start >= free && launch_lags.size() < kEnough) launch_lags.push_back(op.start - call.start);
    if (call.end + kHandOverNs <= free && queue_lags.size() < kEnough) queue_lags.push_back(op.start - free);
  }
  // A few examples can all be slow first launches, or waits for something unseen.
  const auto typical = [](std::vector<Nanos>& lags, float usual) {
    return lags.empty() ? usual : std::clamp(static_cast<float>(quantile(lags, 0.5)), 0.0F, 3 * usual);
  };
  schedule_.typical_launch_lag_ns = typical(launch_lags, calibration::kUsualLaunchLagNs);
  schedule_.typical_queue_lag_ns = typical(queue_lags, calibration::kUsualQueueLagNs);
}

void DeviceNodes::link_next(Nanos launched) {
  const Index index = linked_;
  DeviceNode& node = nodes_[index];
  GpuOp op = op_of(index);
  // After a dependent launch a kernel starts early and waits inside for the one before. Its own time starts at that
  // end.
  const Index before = last_in_stream_[op.stream];
  if (op.kind == GpuOp::Kind::kKernel && end_of(before) > op.start + kHandOverNs && end_of(before) <= op.end) {
    op.start = end_of(before);
    node.duration_ns = static_cast<float>(op.duration());
  }
  const auto if_done = [&](Index other) { return end_of(other) <= op.start + kHandOverNs ? other : kNoIndex; };
  const Stream::Kind kind = timeline_.streams[op.stream].kind;
  const Index by_default = implied_before(op.stream);
  node.previous = if_done(std::exchange(last_in_stream_[op.stream], index));
  node.also_after = later_of(if_done(std::exchange(event_in_stream_[op.stream], kNoIndex)), if_done(by_default));

  // The wait that held it keeps the lag it had; the other gets the lag it would typically have.
  const Nanos issued = launched + to_nanos(schedule_.typical_launch_lag_ns);
  Nanos free = end_of(later_of(node.previous, node.also_after));
  const Index on_engine = before_on_engine_[index];
  if (op.start > std::max(issued, free) + kHandOverNs) {
    const Index finished = last_finished_by(op.start);
    const Index other = end_of(finished) + kHandOverNs >= op.start ? finished : on_engine;
    if (other != kNoIndex && hands_over(op_of(other), op)) free = end_of(node.also_after = other);
  }
  node.takes_turns = end_of(on_engine) <= op.start;
  const bool was_queued = free >= issued || (op.call == kNoIndex && free > -kLatestTime);
  node.launch_lag_ns = static_cast<float>(op.start - launched);
  node.queue_lag_ns = static_cast<float>(op.start - free);
  if (was_queued) node.launch_lag_ns = std::min(node.launch_lag_ns, schedule_.typical_launch_lag_ns);
  if (!was_queued) node.queue_lag_ns = std::min(node.queue_lag_ns, schedule_.typical_queue_lag_ns);

  last_to_end_ = later_of(index, last_to_end_);
  if (kind == Stream::Kind::kDefault) last_default_ = index;
  if (kind == Stream::Kind::kBlocking) last_blocking_ = later_of(index, last_blocking_);
  ++linked_;
}

// The legacy default stream and the blocking streams wait for each other.
Index DeviceNodes::implied_before(Index stream) const {
  const Stream::Kind kind = timeline_.streams[stream].kind;
  return kind == Stream::Kind::kDefault ? last_blocking_ : kind == Stream::Kind::kBlocking ? last_default_ : kNoIndex;
}

void DeviceNodes::record_event(const SyncTarget& target) {
  if (target.event && target.stream != kNoIndex)
    recorded_[*target.event] = later_of(last_in_stream_[target.stream], implied_before(target.stream));
}

void DeviceNodes::wait_for_event(const SyncTarget& target) {
  if (!target.event || target.stream == kNoIndex) return;
  event_in_stream_[target.stream] = later_of(event_in_stream_[target.stream], awaited_by(target));
}

Index DeviceNodes::awaited_by(const SyncTarget& target) const {
  if (!target.event) return target.stream == kNoIndex ? kNoIndex : last_in_stream_[target.stream];
  const auto found = recorded_.find(*target.event);
  return found == recorded_.end() ? kNoIndex : found->second;
}

std::size_t DeviceNodes::finished_by(Nanos time) const {
  const auto after =
      std::partition_point(by_end_.begin(), by_end_.end(), [&](Index node) { return end_of(node) <= time; });
  return static_cast<std::size_t>(after - by_end_.begin());
}

Index DeviceNodes::last_finished_by(Nanos time) const {
  if (end_of(last_to_end_) <= time) return last_to_end_;
  constexpr std::size_t kFarthestBack = 64;  // Past work that was launched later but ended sooner.
  const std::size_t count = finished_by(time);
  for (std::size_t back = 1; back <= std::min(count, kFarthestBack); ++back) {
    if (by_end_[count - back] < linked_) return by_end_[count - back];
  }
  return kNoIndex;
}

std::size_t DeviceNodes::unfinished_at(Nanos time) const {
  return end_of(last_to_end_) <= time ? 0 : linked_ - std::min<std::size_t>(linked_, finished_by(time));
}

}  // namespace hotwarp::diagnose
