#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/memo.hpp"
#include "import/pytorch/event.hpp"
#include "import/pytorch/stacks.hpp"
#include "model/runs/timeline_builder.hpp"

namespace hotwarp::import {

// Makes a timeline of one process's events. Annotations become ranges; operators and functions become sites.
class PytorchTimeline {
 public:
  explicit PytorchTimeline(const std::string& verbatim_range) : builder_({}, verbatim_range) {}

  // The event must have its times. A device's events must come after the calls that made them.
  void add(const TraceEvent& event);
  Timeline finish(Notices& notices) &&;

 private:
  // ROCm gives these with the call, and not always with the work itself.
  struct HipArguments {
    std::optional<LaunchShape> shape;
    std::optional<std::int64_t> shared_bytes, bytes;
    bool counts_threads = false;  // Its "grid" is of threads in some versions and of blocks in others.
  };
  using KernelKey =
      std::tuple<std::uint32_t, std::optional<LaunchShape>, std::optional<std::int64_t>, std::optional<std::int64_t>>;

  Index stream(const TraceEvent& event, std::int64_t id);
  Index kernel(const TraceEvent& event);
  void add_call(const TraceEvent& event, Interval when, std::uint32_t correlation);
  void add_work(TraceEvent event, Interval when, std::uint32_t correlation);
  void add_sync(const TraceEvent& event, std::uint32_t correlation);
  void add_overhead(const TraceEvent& event, Interval when);

  TimelineBuilder builder_;
  StringPool names_;
  Memo<1, TransferKind> transfer_kinds_;  // By name.
  std::map<KernelKey, Index> kernels_;
  PytorchStacks stacks_;
  std::vector<Overhead> overheads_;
  std::unordered_set<std::int64_t> awaited_records_;
  std::unordered_map<std::uint32_t, HipArguments> hip_arguments_;  // By correlation id.
  std::optional<std::uint16_t> first_calling_thread_;
};

}  // namespace hotwarp::import
