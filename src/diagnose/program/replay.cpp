#include <algorithm>

#include "base/statistics.hpp"
#include "diagnose/program/schedule.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr std::size_t kEngines = 3;

class Replay {
 public:
  Replay(const Schedule& schedule, const std::vector<const Edit*>& changes)
      : schedule_(schedule),
        thread_end_(schedule.threads),
        engine_end_(kEngines * schedule.devices),
        has_run_(schedule.device.size()) {
    work_time_.reserve(schedule.device.size());
    for (const Edit* change : changes) {
      if (change->on_host) host_edits_.push_back(&change->on_host);
      if (change->on_device) device_edits_.push_back(&change->on_device);
    }
  }

  Outcome run() && {
    for (Index i = 0; i < schedule_.host.size(); ++i) run_host_step(i);
    double run_ns = *std::max_element(thread_end_.begin(), thread_end_.end());
    for (const double end : engine_end_) run_ns = std::max(run_ns, end);
    run_ns += schedule_.tail_ns;
    const double idle_ns = run_ns - busy_ns_;
    // Where the host's nodes explain little of the idle time, the trace lacks the calls.
    const RunBound on_host = work_ns_ + dispatch_ns_ < idle_ns / 2 ? RunBound::kUnknown
                             : work_ns_ > dispatch_ns_             ? RunBound::kHost
                                                                   : RunBound::kLaunch;
    const RunBound on_gpu = transfer_ns_ > kernel_ns_ ? RunBound::kTransfer : RunBound::kKernel;
    // A host that hardly ever waits sets the pace, even if the GPU works beside it for more than half of the time.
    const bool is_outpaced = idle_ns > run_ns / 4 && work_ns_ + dispatch_ns_ > 0.9 * run_ns;
    const bool idles =
        is_outpaced || idle_ns > busy_ns_ * ratio(std::max(kernel_ns_, transfer_ns_), kernel_ns_ + transfer_ns_);
    return {run_ns, idles ? on_host : on_gpu, on_host};
  }

 private:
  void run_host_step(Index index) {
    HostNode node = schedule_.host[index];
    for (const auto* edit : host_edits_) (*edit)(index, node);
    double& clock = thread_end_[node.thread];
    const double start = std::max(clock, (node.takes_over ? last_step_end_ : clock) + node.gap_ns);
    const std::size_t work_end =
        index + 1 < schedule_.host.size() ? schedule_.host[index + 1].first_work : schedule_.device.size();
    work_time_.resize(work_end, start);
    for (; started_ < schedule_.by_start.size() && schedule_.by_start[started_] < work_end; ++started_)
      run_device_step(schedule_.by_start[started_]);

    double ready = start;
    if (node.wait != HostNode::Wait::kNone) ready = std::max(ready, end_of(node.awaited));
    if (node.wait == HostNode::Wait::kDevice) {
      const double* engines = &engine_end_[kEngines * schedule_.device[node.awaited].device];
      ready = std::max(ready, *std::max_element(engines, engines + kEngines));
    }
    last_step_end_ = clock = std::max(start, ready + node.cost_ns);

    (node.is_host_work ? work_ns_ : dispatch_ns_) += node.gap_ns;
    (manages_memory(node.role) ? work_ns_ : dispatch_ns_) += std::max(node.cost_ns, 0.0F);
  }

  // Work has run by the time that it is needed, unless the trace's clocks disagree or an edit has changed the order.
  double end_of(Index node) {
    while (!has_run_[node]) run_device_step(forced_++);
    return work_time_[node];
  }

  void run_device_step(Index index) {
    if (has_run_[index]) return;
    DeviceNode node = schedule_.device[index];
    for (const auto* edit : device_edits_) (*edit)(index, node);
    double& engine = engine_end_[kEngines * node.device + static_cast<std::size_t>(node.engine)];
    double start = work_time_[index] + node.launch_lag_ns;
    for (const Index other : {node.previous, node.also_after}) {
      if (other < index || (other != kNoIndex && has_run_[other]))
        start = std::max(start, end_of(other) + node.queue_lag_ns);
    }
    if (node.takes_turns) start = std::max(start, engine);
    const double end = work_time_[index] = start + node.duration_ns;
    has_run_[index] = true;
    engine = std::max(engine, end);
    busy_ns_ += std::max(0.0, end - std::max(start, busy_until_));
    busy_until_ = std::max(busy_until_, end);
    (node.engine == Engine::kCompute ? kernel_ns_ : transfer_ns_) += node.duration_ns;
  }

  const Schedule& schedule_;
  std::vector<const decltype(Edit::on_host)*> host_edits_;
  std::vector<const decltype(Edit::on_device)*> device_edits_;
  std::vector<double> thread_end_, engine_end_;
  std::vector<double> work_time_;  // When each was launched, and once it has run, when it ended.
  std::vector<bool> has_run_;
  Index started_ = 0, forced_ = 0;  // In order of start, and of launch.
  double last_step_end_ = 0, kernel_ns_ = 0, transfer_ns_ = 0, dispatch_ns_ = 0, work_ns_ = 0;
  double busy_ns_ = 0, busy_until_ = 0;  // The union of all work, taken in order of start.
};

}  // namespace

Outcome Schedule::replay(const std::vector<const Edit*>& changes) const { return Replay(*this, changes).run(); }

}  // namespace hotwarp::diagnose
