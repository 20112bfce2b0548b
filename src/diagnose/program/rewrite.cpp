#include "diagnose/program/rewrite.hpp"

#include <algorithm>
#include <memory>

#include "diagnose/calibration.hpp"

namespace hotwarp::diagnose {

void Rewrite::note(Index step, double left, bool is_launched) {
  changes_.resize(program_.schedule.device.size());
  if (changes_[step].is_made) return;
  changes_[step] = {static_cast<float>(std::max(left, 0.0)), is_launched, true};
  seen.add(program_.schedule.device[step]);
  if (const KernelStats* kernel = program_.kernel(program_.schedule.device[step])) kernels_.insert(kernel);
}

Opportunity Rewrite::priced(Finding finding, Estimate spread) && {
  const Schedule& schedule = program_.schedule;
  seen.locate(finding);
  changes_.resize(schedule.device.size());
  const auto changes = std::make_shared<const std::vector<Change>>(std::move(changes_));
  const auto on_device = [changes](Index i, DeviceStep& step) {
    step.duration_ns *= (*changes)[i].left;
    if (!(*changes)[i].is_launched) step.queue_lag_ns = step.launch_lag_ns = 0;
  };
  const auto on_host = [changes, &schedule](Index i, HostStep& step) {
    if (schedule.work_of(i) == nullptr) return;
    const auto work = std::span(*changes).subspan(step.first_work, schedule.host[i + 1].first_work - step.first_work);
    if (std::ranges::any_of(work, &Change::is_launched)) return;
    if (!step.is_host_work) step.gap_ns = 0;
    step.cost_ns = 0;
    step.wait = HostStep::Wait::kNone;
  };
  double removed_ns = 0;
  for (Index i = 0; i < schedule.device.size(); ++i) {
    DeviceStep step = schedule.device[i];
    removed_ns += step.duration_ns + step.queue_lag_ns;
    on_device(i, step);
    removed_ns -= step.duration_ns + step.queue_lag_ns;
  }
  for (Index i = 0; i < schedule.host.size(); ++i) {
    HostStep step = schedule.host[i];
    removed_ns += step.gap_ns + step.cost_ns;
    on_host(i, step);
    removed_ns -= step.gap_ns + step.cost_ns;
  }
  Opportunity opportunity{std::move(finding), spread * removed_ns, {on_host, on_device}};
  for (const KernelStats* kernel : kernels_) opportunity.replaces.insert(kernel->name);
  return opportunity;
}

std::optional<double> share_left_at_roof(const Program& program, const DeviceStep& step, MathType type,
                                         double share_of_peak) {
  const measure::OperatorUse* use = program.operators.of_op(program.op(step));
  if (use == nullptr || !use->work) return std::nullopt;
  const measure::OperatorWork padded{use->work->flops / share_of_peak,
                                     use->work->elements / calibration::kLibraryDramShare};
  const auto roof_ns = padded.roof_ns(type, program.gpu);
  if (!roof_ns) return std::nullopt;
  return std::min(1.0, ratio(std::max(*roof_ns, calibration::kLaunchSizedNs), ratio(use->gpu_ns, use->calls)));
}

}  // namespace hotwarp::diagnose
