#include "diagnose/choosing/small_problem.hpp"

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/calibration.hpp"

namespace hotwarp::diagnose {

std::optional<Finding> find_small_problem(const ProcessReport& report, const Environment& environment) {
  // A warp for each SM. One core of the host gets through as many values in the time of a launch.
  const double few_threads =
      environment.devices.empty() ? 0 : 32.0 * static_cast<double>(environment.devices.front().sm_count.value_or(0));
  constexpr double kNearlyAll = 0.9, kManyLaunches = 100;
  double small_ns = 0, launches = 0, threads = 0;
  for (const KernelStats& kernel : report.kernels) {
    for (const ShapeStats& one : kernel.shapes) {
      const double own = one.launch.shape ? one.launch.shape->grid.volume() * one.launch.shape->block.volume() : 0;
      if (own == 0 || own > few_threads || ratio(one.time.total_ns, one.time.count) > calibration::kLaunchSizedNs)
        continue;
      small_ns += static_cast<double>(one.time.total_ns);
      launches += static_cast<double>(one.time.count), threads += own * static_cast<double>(one.time.count);
    }
  }
  if (launches < kManyLaunches || ratio(small_ns, report.time.kernel_ns.value_or(0)) < kNearlyAll) return std::nullopt;
  return Finding{
      {.cause = Cause("small_problem"),
       .fix = {"larger_batch"},
       .basis = Basis::kHypothesis,
       .title = "The problem is too small for this GPU",
       .summary =
           strf("a launch has {} threads on average, for {} SMs, and is over in {}, which an empty kernel takes too",
                format_number(threads / launches), few_threads / 32, format_duration(small_ns / launches)),
       .evidence = {{"threads in a launch", threads / launches}, {"such launches", launches}},
       .action =
           "Do many problems, or a far larger batch, in each launch. If there is only this one, try it on the CPU.",
       .why = "Each launch costs microseconds whatever its size, and a hundred times this work would cost no more.",
       .risks = "A larger batch takes more memory, and in training it needs another learning rate.",
       .expect = "A step takes about as long, and does many times the work."}};
}

}  // namespace hotwarp::diagnose
