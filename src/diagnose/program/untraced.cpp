#include "diagnose/program/untraced.hpp"

#include <algorithm>

#include "diagnose/calibration.hpp"

namespace hotwarp::diagnose {
namespace {

// Our tracer's cost follows the length of a call that gives the GPU work, as both follow the speed of the host. Some of
// it falls between the calls.
void shorten(const Schedule& schedule, double share, Index index, HostNode& node) {
  if (schedule.work_of(index) == nullptr) return;
  // A copy's call also lasts while it copies. A graph's grows with its nodes, and so does the cost.
  const float call_ns =
      node.role == ApiRole::kGraphLaunch ? node.cost_ns : std::min(node.cost_ns, 2 * schedule.typical_launch_ns);
  const float gap_ns = node.is_host_work ? 0 : node.gap_ns;
  if (call_ns <= 0) return;
  const auto part =
      static_cast<float>(std::min(calibration::kLargestTracingShare, share * call_ns / (gap_ns + call_ns)));
  node.gap_ns -= part * gap_ns;
  node.cost_ns -= part * call_ns;
}

double run_ns_at(const Schedule& schedule, double share) {
  const Edit edit{[&](Index index, HostNode& node) { shorten(schedule, share, index, node); }};
  return schedule.replay({&edit}).run_ns;
}

constexpr double kLargestShare = 3;  // Four times the usual cost. A host that seems to gain more has changed its pace.

// The share at which the replay takes as long as the timed steps did.
double fitting_share(const Schedule& schedule, double wanted_ns) {
  constexpr int kHalvings = 6;
  double low = 0, high = kLargestShare;
  for (int i = 0; i < kHalvings; ++i)
    (run_ns_at(schedule, (low + high) / 2) > wanted_ns ? low : high) = (low + high) / 2;
  return (low + high) / 2;
}

}  // namespace

Untraced without_tracer(const View& timeline, const measure::Scope& scope, Caller caller, const TracingCost& cost) {
  const bool is_native = !is_framework(caller);
  const bool goes_by_share = timeline.whole.own_tracing && (cost.detached || cost.ns_per_call == 0);
  Untraced run{
      make_schedule(timeline, scope,
                    {is_native ? calibration::kNativeDispatchNs : calibration::kFrameworkDispatchNs,
                     goes_by_share ? 0 : cost.ns_per_call, goes_by_share ? 0 : calibration::kUsualTracingShare})};
  Schedule& schedule = run.schedule;
  const auto span_ns = static_cast<double>(scope.span.duration());
  std::optional<double> timed_ns;
  if (goes_by_share) {
    double share = is_native ? calibration::kNativeTracingShare : calibration::kFrameworkTracingShare;
    if (cost.detached) {
      // Where the host hardly matters to the step, the step's noise would pass for a large cost.
      constexpr double kHardlyMatters = 0.9;
      const double wanted_ns = cost.detached->share * span_ns, least_ns = run_ns_at(schedule, kLargestShare);
      // A host's pace varies by up to a third. Steps that gained more, on top of all that the tracer can have cost,
      // were fed from a queue that had filled meanwhile.
      constexpr double kQuickestPace = 2.0 / 3;
      if (wanted_ns >= (cost.detached->keeps_pace ? kQuickestPace : 1) * least_ns) timed_ns = wanted_ns;
      if (timed_ns && least_ns < kHardlyMatters * span_ns) share = fitting_share(schedule, wanted_ns);
    }
    for (Index i = 0; i < schedule.host.size(); ++i) shorten(schedule, share, i, schedule.host[i]);
    run.basis = timed_ns ? UntracedBasis::kDetached : UntracedBasis::kEstimated;
  } else if (cost.ns_per_call > 0) {
    run.basis = UntracedBasis::kSecondRun;
  }
  run.outcome = schedule.replay({});
  run.span_ns = to_nanos(std::min(timed_ns.value_or(run.outcome.run_ns), span_ns));
  return run;
}

}  // namespace hotwarp::diagnose
