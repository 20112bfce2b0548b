#include "diagnose/program/rewrite.hpp"

#include <algorithm>
#include <memory>

#include "diagnose/calibration.hpp"

namespace hotwarp::diagnose {

void Rewrite::note(Index node, double left, bool is_launched) {
  changes_.resize(program_.schedule.device.size());
  if (changes_[node].is_made) return;
  changes_[node] = {static_cast<float>(std::max(left, 0.0)), is_launched, true};
  seen.add(program_.schedule.device[node]);
  if (const KernelStats* kernel = program_.kernel(program_.schedule.device[node])) kernels_.insert(kernel);
}

Opportunity Rewrite::priced(Finding finding, Estimate spread) && {
  const Schedule& schedule = program_.schedule;
  seen.locate(finding);
  changes_.resize(schedule.device.size());
  const auto changes = std::make_shared<const std::vector<Change>>(std::move(changes_));
  const auto on_device = [changes](Index i, DeviceNode& node) {
    node.duration_ns *= (*changes)[i].left;
    if (!(*changes)[i].is_launched) node.queue_lag_ns = node.launch_lag_ns = 0;
  };
  const auto on_host = [changes, &schedule](Index i, HostNode& node) {
    if (schedule.work_of(i) == nullptr) return;
    const auto work = std::span(*changes).subspan(node.first_work, schedule.host[i + 1].first_work - node.first_work);
    if (std::ranges::any_of(work, &Change::is_launched)) return;
    if (!node.is_host_work) node.gap_ns = 0;
    node.cost_ns = 0;
    node.wait = HostNode::Wait::kNone;
  };
  double removed_ns = 0;
  for (Index i = 0; i < schedule.device.size(); ++i) {
    DeviceNode node = schedule.device[i];
    removed_ns += node.duration_ns + node.queue_lag_ns;
    on_device(i, node);
    removed_ns -= node.duration_ns + node.queue_lag_ns;
  }
  for (Index i = 0; i < schedule.host.size(); ++i) {
    HostNode node = schedule.host[i];
    removed_ns += node.gap_ns + node.cost_ns;
    on_host(i, node);
    removed_ns -= node.gap_ns + node.cost_ns;
  }
  Opportunity opportunity{std::move(finding), spread * removed_ns, {on_host, on_device}};
  for (const KernelStats* kernel : kernels_) opportunity.replaces.insert(kernel->name);
  return opportunity;
}

std::optional<double> share_left_at_roof(const Program& program, const DeviceNode& node, MathType type,
                                         double share_of_peak) {
  const measure::OperatorUse* use = program.operators.of_op(program.op(node));
  if (use == nullptr || !use->work) return std::nullopt;
  const measure::OperatorWork padded{use->work->flops / share_of_peak,
                                     use->work->elements / calibration::kLibraryDramShare};
  const auto roof_ns = padded.roof_ns(type, program.gpu);
  if (!roof_ns) return std::nullopt;
  return std::min(1.0, ratio(std::max(*roof_ns, calibration::kLaunchSizedNs), ratio(use->gpu_ns, use->calls)));
}

}  // namespace hotwarp::diagnose
