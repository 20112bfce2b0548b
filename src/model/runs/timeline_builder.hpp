#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/memo.hpp"
#include "model/notice.hpp"
#include "model/runs/timeline.hpp"
#include "model/stage_name.hpp"

namespace hotwarp::inline model {

// Collects one process's events, in any order, for every timeline reader.
// A correlation id of 0 means none. An event with impossible times is counted and left out.
class TimelineBuilder {
 public:
  // Range names lose their per-call ids, except `verbatim_range`, so that a user can ask for "step 7".
  explicit TimelineBuilder(ProcessId process, std::string verbatim_range = {});

  // Each gives one index for one thing. Readers of large files keep those of functions and kernels.
  std::uint16_t function(std::string_view api_name);
  std::uint16_t thread(std::int64_t system_id);
  Index kernel(const KernelLaunch& launch);
  Index stream(std::uint32_t device, std::uint64_t id);
  Index range_name(std::string_view text);

  void set_stream_kind(Index stream, Stream::Kind kind) { timeline_.streams[stream].kind = kind; }
  void reserve(std::size_t calls, std::size_t ops, std::size_t ranges);

  void add_call(Interval when, std::uint16_t function, std::uint16_t thread, std::uint32_t correlation);
  void add_kernel(Interval when, Index kernel, Index stream, std::uint32_t correlation);
  void add_transfer(Interval when, const Transfer& transfer, Index stream, std::uint32_t correlation);
  void add_graph(Interval when, std::uint32_t graph_id, Index stream, std::uint32_t correlation);
  // For the work that was added last, unless that was left out.
  void set_node_site(Index site_plus_one) {
    if (was_last_op_kept_) timeline_.ops.back().node_site = site_plus_one;
  }
  // What the call with this correlation id recorded or waited for. `stream` may be kNoIndex.
  void add_sync_target(std::uint32_t correlation, Index stream, std::optional<std::uint64_t> event);
  // A range without an end lasts until the last event.
  void add_range(Nanos start, std::optional<Nanos> end, Index name, std::uint16_t thread);
  void add_overhead(Interval when, Overhead::Kind kind, std::uint16_t thread);
  void add_page_faults(std::uint64_t gpu, std::uint64_t cpu);

  bool has_cuda_events() const { return !timeline_.calls.empty() || !timeline_.ops.empty(); }

  // Sorts the events, folds nested calls into the outermost, joins GPU work to its calls and classifies kernels.
  Timeline finish(Notices& notices) &&;

 private:
  bool accept(Interval when);
  void count_towards_total(Nanos duration_ns);
  void add_op(Interval when, GpuOp::Kind kind, Index what, Index stream, std::uint32_t correlation);

  Timeline timeline_;
  std::string verbatim_range_;
  std::map<std::string, std::uint16_t, std::less<>> functions_;
  Memo<1, std::uint16_t> threads_;
  std::map<KernelLaunch, Index> kernels_;
  Memo<2, Index> streams_;
  StageNamer stage_names_;
  std::vector<Index> open_ranges_;
  Nanos last_end_ = -kLatestTime, total_ns_ = 0;
  std::uint64_t rejected_ = 0;
  bool was_last_op_kept_ = false;
};

}  // namespace hotwarp::inline model
