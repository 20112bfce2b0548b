// The device's half of a schedule: what each piece of work had to wait for.
#pragma once

#include <unordered_map>
#include <vector>

#include "diagnose/program/schedule.hpp"

namespace hotwarp::diagnose {

class DeviceNodes {
 public:
  // Lists the work in order of launch, and sets the schedule's typical lags.
  DeviceNodes(const View& timeline, Schedule& schedule);

  // Work is linked in order, as the calls that launch it come by.
  Index linked() const { return linked_; }
  // The call that the next work comes with: its own or, if that was not traced, the last one before it.
  Index next_call() const { return linked_ < nodes_.size() ? calls_[linked_] : kNoIndex; }
  void link_next(Nanos launched);

  void record_event(const SyncTarget& target);
  void wait_for_event(const SyncTarget& target);

  // Each gives a node that is already linked, or kNoIndex.
  Index awaited_by(const SyncTarget& target) const;
  Index last_finished_by(Nanos time) const;
  Index last_to_end() const { return last_to_end_; }

  [[gnu::always_inline]] Nanos end_of(Index node) const { return node == kNoIndex ? -kLatestTime : op_of(node).end; }
  std::size_t unfinished_at(Nanos time) const;

 private:
  [[gnu::always_inline]] GpuOp op_of(Index node) const { return timeline_.ops[nodes_[node].op]; }
  Index later_of(Index a, Index b) const { return end_of(a) >= end_of(b) ? a : b; }
  Index implied_before(Index stream) const;
  std::size_t finished_by(Nanos time) const;
  void list_in_launch_order();
  void list_in_start_order();
  void measure_typical_lags();

  const View& timeline_;
  Schedule& schedule_;
  std::vector<DeviceNode>& nodes_;
  std::vector<Index> calls_, by_end_, before_on_engine_, last_in_stream_, event_in_stream_;
  std::unordered_map<std::uint64_t, Index> recorded_;
  Index linked_ = 0, last_to_end_ = kNoIndex, last_default_ = kNoIndex, last_blocking_ = kNoIndex;
};

}  // namespace hotwarp::diagnose
