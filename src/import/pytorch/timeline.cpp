#include "import/pytorch/timeline.hpp"

#include <utility>

#include "base/text.hpp"
#include "import/transfer_name.hpp"
#include "model/runs/launchers.hpp"

namespace hotwarp::import {
namespace {

using Kind = TraceEvent::Kind;

}  // namespace

Index PytorchTimeline::stream(const TraceEvent& event, std::int64_t id) {
  return builder_.stream(static_cast<std::uint32_t>(event.device.value_or(0)), id);
}

Index PytorchTimeline::kernel(const TraceEvent& event) {
  const auto [entry, is_new] =
      kernels_.try_emplace({names_.intern(event.name), event.shape, event.registers, event.shared_bytes});
  if (is_new) {
    entry->second = builder_.kernel({.full_name = std::string(event.name),
                                     .shape = event.shape,
                                     .registers_per_thread = event.registers,
                                     .shared_bytes_per_block = event.shared_bytes});
  }
  return entry->second;
}

// A CUDA event has no rows of its own. A wait names the call that recorded it, which serves as the event's id.
void PytorchTimeline::add_sync(const TraceEvent& event, std::uint32_t correlation) {
  constexpr std::int64_t kNoStream = 0xFFFFFFFF;
  const bool has_stream = event.stream && *event.stream != kNoStream && event.name != "Event Sync";
  const Index waiting = has_stream ? stream(event, event.stream.value_or(0)) : kNoIndex;
  if (!event.awaited_record || !event.awaited_stream) {
    if (has_stream && event.name == "Stream Sync") builder_.add_sync_target(correlation, waiting, std::nullopt);
    return;
  }
  const std::int64_t record = *event.awaited_record;
  builder_.add_sync_target(correlation, waiting, record);
  if (awaited_records_.insert(record).second) {
    builder_.add_sync_target(static_cast<std::uint32_t>(record), stream(event, *event.awaited_stream), record);
  }
}

void PytorchTimeline::add_overhead(const TraceEvent& event, Interval when) {
  if (contains_any(event.name, {"Loading", "Compiler"})) {
    overheads_.push_back({when, Overhead::Kind::kStartUp});
  } else if (contains_any(event.name, {"Activity Buffer", "Buffer Flush", "Instrumentation", "Resource"})) {
    overheads_.push_back({when, Overhead::Kind::kProfiler});
  }
}

void PytorchTimeline::add_call(const TraceEvent& event, Interval when, std::uint32_t correlation) {
  const std::uint16_t thread = builder_.thread(event.tid.value_or(0));
  if (!first_calling_thread_) first_calling_thread_ = thread;
  builder_.add_call(when, builder_.function(event.name), thread, correlation);
  if (event.name.starts_with("hip") && (event.shape || event.bytes)) {
    hip_arguments_[correlation] = {event.shape, event.shared_bytes, event.bytes,
                                   starts_with_any(event.name, {"hipExtModuleLaunch", "hipHccModuleLaunch"})};
  }
}

void PytorchTimeline::add_work(TraceEvent event, Interval when, std::uint32_t correlation) {
  if (const auto found = hip_arguments_.find(correlation); found != hip_arguments_.end()) {
    const HipArguments& call = found->second;
    if (!event.shape) event.shape = call.shape;
    if (!event.shared_bytes) event.shared_bytes = call.shared_bytes;
    if (!event.bytes) event.bytes = call.bytes;
    if (call.counts_threads) event.shape.reset();
  }
  // On a device's rows, the thread is the stream.
  const Index own_stream = stream(event, event.stream.value_or(event.tid.value_or(0)));
  if (event.kind == Kind::kKernel) return builder_.add_kernel(when, kernel(event), own_stream, correlation);
  const TransferKind kind = transfer_kinds_.get({names_.intern(event.name)}, [&] { return transfer_kind(event.name); });
  builder_.add_transfer(when, {static_cast<std::uint64_t>(event.bytes.value_or(0)), kind}, own_stream, correlation);
}

void PytorchTimeline::add(const TraceEvent& event) {
  const Interval when{event.start.value_or(0), event.start.value_or(0) + event.duration.value_or(0)};
  const auto correlation = static_cast<std::uint32_t>(event.correlation.value_or(0));
  const auto thread = [&] { return builder_.thread(event.tid.value_or(0)); };

  if (event.only_names_code) {
    stacks_.add(event, when, thread());
  } else if (event.kind == Kind::kCall) {
    add_call(event, when, correlation);
  } else if (event.kind == Kind::kKernel || event.kind == Kind::kTransfer) {
    add_work(event, when, correlation);
  } else if (event.kind == Kind::kAnnotation) {
    const Index name = builder_.range_name(event.name);
    builder_.add_range(when.start, when.end, name, thread());
    stacks_.add(event, when, thread());
  } else if (event.kind == Kind::kSync) {
    add_sync(event, correlation);
  } else {
    add_overhead(event, when);
  }
}

Timeline PytorchTimeline::finish(Notices& notices) && {
  if (first_calling_thread_) {  // The trace does not say which thread bore an overhead.
    for (const Overhead& overhead : overheads_) builder_.add_overhead(overhead, overhead.kind, *first_calling_thread_);
  }
  Timeline timeline = std::move(builder_).finish(notices);
  std::move(stacks_).finish(timeline);
  name_launchers(timeline);
  return timeline;
}

}  // namespace hotwarp::import
