// The host's half of a schedule: which calls wait, for what, and what they cost apart from that.
#include "diagnose/program/schedule.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/statistics.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/program/device_nodes.hpp"

namespace hotwarp::diagnose {
namespace {

using Wait = HostNode::Wait;

constexpr Nanos kClockSkewNs = 20'000;  // The host's and the device's clocks agree to about this.
// Libraries free a null pointer to make sure of a context, which waits for nothing. A real free takes twice this.
constexpr Nanos kNullFreeNs = 2000;

float typical_launch_cost(const View& timeline) {
  constexpr std::size_t kBeforeTheQueueFills = 500;
  std::vector<Nanos> costs;
  for (auto call = timeline.calls.begin(); call != timeline.calls.end() && costs.size() < kBeforeTheQueueFills;
       ++call) {
    if (timeline.role(*call) == ApiRole::kLaunch) costs.push_back(call->duration());
  }
  return costs.empty() ? calibration::kUsualLaunchNs
                       : std::min(static_cast<float>(quantile(costs, 0.5)), 5 * calibration::kUsualLaunchNs);
}

// A thread that only polls, such as a watchdog, holds nothing up.
std::vector<bool> working_threads(const View& timeline) {
  std::vector<bool> works(timeline.threads.size());
  for (const ApiCall& call : timeline.calls) {
    const ApiRole role = timeline.role(call);
    if (role != ApiRole::kQuery && !is_bookkeeping(role)) works[call.thread] = true;
  }
  return works;
}

class ScheduleMaker {
 public:
  ScheduleMaker(const View& timeline, const measure::Scope& scope, const HostCosts& costs)
      : timeline_(timeline),
        scope_(scope),
        costs_(costs),
        work_(timeline, schedule_),
        works_(working_threads(timeline)),
        threads_(std::max<std::size_t>(timeline.threads.size(), 1)),
        next_target_(timeline.sync_targets.begin()) {
    schedule_.threads = threads_.size();
    schedule_.typical_launch_ns = typical_launch_cost(timeline);
    schedule_.host.reserve(timeline.calls.size() + 2);
    for (const Overhead& overhead : timeline.overheads) {
      if (overhead.kind == Overhead::Kind::kProfiler && works_[overhead.thread]) profiler_.append(overhead);
    }
  }

  Schedule make() && {
    Nanos host_end = 0;
    for (Index i = 0; i < timeline_.calls.size(); ++i) {
      const ApiCall& call = timeline_.calls[i];
      const ApiRole role = timeline_.role(call);
      ++threads_[call.thread].calls_since;
      if (works_[call.thread]) host_end = std::max(host_end, call.end);
      const bool is_slight = is_bookkeeping(role) || role == ApiRole::kStartUp ||
                             (uses_pool(role) && call.duration() <= kPoolHitNs) ||
                             (role == ApiRole::kFree && call.duration() <= kNullFreeNs);
      if (work_.next_call() == i || (works_[call.thread] && !is_slight)) add_call(i);
    }
    for (const Range& range : timeline_.ranges) host_end = std::max(host_end, works_[range.thread] ? range.end : 0);
    HostNode end = begin_step({host_end, host_end}, schedule_.host.empty() ? 0 : schedule_.host.back().thread);
    while (work_.linked() < schedule_.device.size()) work_.link_next(host_end);
    schedule_.host.push_back(end);
    add_unseen_waits();
    schedule_.tail_ns = static_cast<double>(
        std::max<Nanos>(0, scope_.span.duration() - std::max(host_end, work_.end_of(work_.last_to_end()))));
    return std::move(schedule_);
  }

 private:
  struct Thread {
    Nanos end = 0;
    std::size_t steps_before = 0;  // Of all threads, when this one last had one.
    std::size_t calls_since = 0;
    ApiRole role = ApiRole::kOther;
  };

  HostNode begin_step(Interval when, std::uint16_t thread_index) {
    // A thread that was silent while another made many calls was waiting for it, as PyTorch's is during backward.
    constexpr std::size_t kManyCalls = 8;
    const Thread& thread = threads_[thread_index];
    const std::size_t others = schedule_.host.size() - thread.steps_before;
    // Threads that are woken together start during each other's calls, which are nothing beside their silence.
    const Nanos leeway_ns = (when.start - thread.end) / 100;
    bool takes_over = (others >= kManyCalls || (others > 0 && thread.steps_before == 0)) &&
                      last_end_ <= when.start + leeway_ns && last_end_ > thread.end;
    const Interval gap{std::min(takes_over ? last_end_ : thread.end, when.start), when.start};
    const Nanos counted_ns = in_host_.within(gap);
    // Between two ranges, or with the profiler stopped, only GPU work counts, so the host is taken to wait for that.
    if (const Index awaited = counted_ns < gap.duration() ? work_.last_finished_by(when.start) : kNoIndex;
        awaited != kNoIndex) {
      HostNode pause{.first_work = work_.linked(), .awaited = awaited, .thread = thread_index};
      pause.wait = Wait::kWork;
      pause.takes_over = std::exchange(takes_over, false);
      schedule_.host.push_back(pause);
    }
    const Nanos own_ns = std::max<Nanos>(0, counted_ns - in_profiler_.within(gap));
    HostNode node{.first_work = work_.linked(), .gap_ns = static_cast<float>(own_ns), .thread = thread_index};
    node.takes_over = takes_over;
    node.is_host_work = own_ns > costs_.longest_dispatch_ns;
    return node;
  }

  void add_call(Index index) {
    const ApiCall& call = timeline_.calls[index];
    HostNode node = begin_step(call, call.thread);
    node.call = index;
    node.role = timeline_.role(call);
    SyncTarget target;
    for (; next_target_ != timeline_.sync_targets.end() && next_target_->call <= index; ++next_target_) {
      if (next_target_->call == index) target = *next_target_;
    }
    if (node.role == ApiRole::kEventRecord) work_.record_event(target);
    if (node.role == ApiRole::kStreamWaitEvent) work_.wait_for_event(target);
    const Index earlier_work = work_.last_to_end();
    while (work_.next_call() == index) work_.link_next(call.start);

    Thread& thread = threads_[call.thread];
    const bool polls = node.role == ApiRole::kQuery && thread.role == ApiRole::kQuery && !node.is_host_work;
    node.awaited = polls ? work_.last_finished_by(call.end) : find_awaited(call, node, target, earlier_work);
    const bool waits_for_all =
        (node.role == ApiRole::kDeviceSync || node.role == ApiRole::kFree) && node.awaited == work_.last_to_end();
    node.wait = node.awaited == kNoIndex ? Wait::kNone : waits_for_all ? Wait::kDevice : Wait::kWork;
    const Interval own{std::max(call.start, work_.end_of(node.awaited)), call.end};
    node.cost_ns = static_cast<float>(own.duration() - std::max<Nanos>(0, in_profiler_.within(own)));
    if (node.role == ApiRole::kLaunch && node.awaited != kNoIndex)
      node.cost_ns = std::min(node.cost_ns, schedule_.typical_launch_ns);
    if (polls) node.gap_ns = node.cost_ns = 0;
    remove_tracing_cost(node, thread.calls_since);

    schedule_.host.push_back(node);
    thread = {.end = last_end_ = call.end, .steps_before = schedule_.host.size(), .role = node.role};
  }

  Index find_awaited(const ApiCall& call, const HostNode& node, const SyncTarget& target, Index earlier_work) const {
    if (is_sync(node.role) || node.role == ApiRole::kFree) {
      const Index named = node.role == ApiRole::kStreamSync || node.role == ApiRole::kEventSync
                              ? work_.awaited_by(target)
                              : work_.last_to_end();
      if (node.role == ApiRole::kFree) return work_.end_of(named) <= call.end + kClockSkewNs ? named : kNoIndex;
      // A call that outlasts what it names, and returns just as other work ends, was held by that in a way that the
      // trace does not show.
      const Index last = work_.last_finished_by(call.end);
      const bool was_held = work_.end_of(last) + kClockSkewNs >= call.end &&
                            work_.end_of(last) > std::max(call.start, work_.end_of(named)) + kClockSkewNs;
      return named == kNoIndex || was_held || work_.end_of(named) > call.end + kClockSkewNs ? last : named;
    }
    if (node.first_work < work_.linked()) {
      // A pageable copy holds its call even if that is asynchronous, unless it is small enough to go with the command.
      const GpuOp& op = timeline_.ops[schedule_.device[node.first_work].op];
      const Transfer* copy = timeline_.transfer(op);
      const bool may_block = copy != nullptr && copy->kind.crosses_bus() &&
                             (node.role == ApiRole::kBlockingCopy || copy->kind.memory != MemoryKind::kPinned);
      if (may_block && (call.end > op.start ||
                        (copy->kind.direction == Direction::kDeviceToHost && call.end + kClockSkewNs > op.end)))
        return node.first_work;
    }
    // Any call can be held by a full queue, or by a busy device, until some earlier work ends.
    constexpr std::size_t kDeepQueue = 256;
    constexpr Nanos kLongCallNs = 100'000;
    if (manages_memory(node.role) || work_.end_of(earlier_work) <= call.start ||
        call.duration() < 2 * schedule_.typical_launch_ns)
      return kNoIndex;
    if (call.duration() < kLongCallNs && work_.unfinished_at(call.start) < kDeepQueue) return kNoIndex;
    const Index finished = work_.last_finished_by(call.end);
    return work_.end_of(finished) > call.start ? finished : kNoIndex;
  }

  // A tracer's cost falls partly inside a call and partly just around it.
  void remove_tracing_cost(HostNode& node, std::size_t calls) const {
    const float gap_ns = node.is_host_work ? 0 : node.gap_ns;
    const float cost_ns =
        manages_memory(node.role) ? 0 : std::clamp(node.cost_ns, 0.0F, static_cast<float>(costs_.longest_dispatch_ns));
    const double measured_ns = costs_.tracing_ns_per_call * static_cast<double>(calls);
    const auto share = static_cast<float>(
        measured_ns > 0 ? std::min(calibration::kLargestTracingShare, ratio(measured_ns, gap_ns + cost_ns))
                        : costs_.tracing_share);
    node.gap_ns -= share * gap_ns;
    node.cost_ns -= share * cost_ns;
  }

  // A host that comes back, time after time, just as the GPU runs dry was waiting for it, by polling or in a call that
  // the trace lacks. Work of its own would drift against the GPU's.
  void add_unseen_waits() {
    constexpr std::size_t kFewest = 3;
    std::vector<HostNode>& host = schedule_.host;
    std::vector<std::pair<Index, Index>> punctual;  // A host node, and the work that ends as it begins.
    std::size_t beside_work = 0;
    for (Index i = 1; i < host.size(); ++i) {
      if (!host[i].is_host_work || host[i].call == kNoIndex || host[i].first_work == 0) continue;
      const Index last = host[i].first_work - 1;
      const Nanos late_ns = timeline_.calls[host[i].call].start - work_.end_of(last);
      if (static_cast<float>(late_ns) >= host[i].gap_ns) continue;
      ++beside_work;
      const auto leeway_ns = std::min<Nanos>(kClockSkewNs, to_nanos(host[i].gap_ns / 50));
      if (std::abs(late_ns) <= leeway_ns && host[i - 1].wait == Wait::kNone && host[i - 1].thread == host[i].thread)
        punctual.emplace_back(i, last);
    }
    if (punctual.size() < kFewest || 4 * punctual.size() < 3 * beside_work) return;
    for (const auto& [i, last] : punctual) {
      host[i - 1].wait = Wait::kWork;
      host[i - 1].awaited = last;
      host[i - 1].cost_ns = static_cast<float>(timeline_.calls[host[i].call].start - work_.end_of(last));
      host[i].gap_ns = 0;
    }
  }

  const View& timeline_;
  const measure::Scope& scope_;
  HostCosts costs_;
  Schedule schedule_;
  DeviceNodes work_;
  std::vector<bool> works_;
  std::vector<Thread> threads_;
  Selection<SyncTarget>::Iterator next_target_;
  measure::TimeSet profiler_;
  measure::TimeSet::Cursor in_profiler_{profiler_}, in_host_{scope_.host};
  Nanos last_end_ = 0;
};

}  // namespace

Schedule make_schedule(const View& timeline, const measure::Scope& scope, const HostCosts& costs) {
  return ScheduleMaker(timeline, scope, costs).make();
}

}  // namespace hotwarp::diagnose
