#include "compare/signs.hpp"

#include <algorithm>
#include <cmath>

#include "base/statistics.hpp"
#include "model/api_role.hpp"

namespace hotwarp::compare {
namespace {

using Sign = Cause::Sign;

// Two captures of one program differ by a few percent, so a tenth is a change.
constexpr double kClearShare = 0.1;

bool differ(double a, double b) { return std::abs(a - b) > kClearShare * std::max(std::abs(a), std::abs(b)); }

template <class Rows, class Test>
Tally tally_where(const Rows& rows, Test test) {
  Tally sum;
  for (const auto& row : rows) {
    if (test(row)) sum += row.time;
  }
  return sum;
}

std::optional<double> sign_of(const Analysis& run, Sign sign) {
  const auto counts = counts_in(run);
  const auto copies = [&](auto test) { return tally_where(run.transfers, [&](auto& row) { return test(row.kind); }); };
  const Tally kernels = tally_where(run.kernels, [](auto&) { return true; });
  switch (sign) {
    case Sign::kLaunches:
      return counts ? counts->launches : kernels.count;
    case Sign::kWaits:
      return counts ? std::optional(counts->waits) : std::nullopt;
    case Sign::kKernels:
      return kernels.count;
    case Sign::kKernelTime:
      return kernels.total_ns;
    case Sign::kFp32MatrixTime:
      return tally_where(run.kernels, [](auto& kernel) { return kernel.has(Trait::kOffTensorCores); }).total_ns;
    case Sign::kCopies:
      return copies([](TransferKind) { return true; }).count;
    case Sign::kPageableTime:
      return copies([](TransferKind kind) { return kind.crosses_bus() && kind.memory != MemoryKind::kPinned; })
          .total_ns;
    case Sign::kMigrations:
      return copies([](TransferKind kind) { return kind.memory == MemoryKind::kUnified; }).count + run.gpu_page_faults +
             run.cpu_page_faults;
    case Sign::kAllocationTime:
      return tally_where(run.api_calls, [](auto& call) { return manages_memory(api_role(call.name)); }).total_ns;
    case Sign::kIdleTime:
      return run.time.idle_ns;
    case Sign::kExposedTime:
      return run.time.communication ? run.time.communication->exposed_ns : 0;
    case Sign::kUnoverlappedTime:
      return run.time.gpu_busy_ns;
    case Sign::kOwnCounters:
    case Sign::kShape:
    case Sign::kOccupancy:
      break;
  }
  return std::nullopt;
}

// The share of the GPU's work that ran beside other work.
double overlap_in(const TimeBreakdown& time) {
  const Nanos work_ns = time.kernel_ns.value_or(0) + time.graph_ns.value_or(0) + time.transfer_ns.value_or(0);
  return 1 - ratio(time.gpu_busy_ns.value_or(work_ns), work_ns);
}

const KernelLaunch* main_launch(const KernelStats& kernel) {
  return kernel.shapes.empty() ? nullptr : &kernel.shapes.front().launch;
}

bool has_other_shape(const KernelStats& a, const KernelStats& b) {
  return main_launch(a) == nullptr || main_launch(b) == nullptr || !main_launch(a)->shape ||
         main_launch(a)->shape != main_launch(b)->shape;
}

bool has_more_occupancy(const KernelStats& slower, const KernelStats& faster) {
  for (const auto figure : {&KeyFigures::occupancy_pct, &KeyFigures::theoretical_occupancy_pct}) {
    const std::optional<double> before = slower.figures.*figure, after = faster.figures.*figure;
    if (before && after) return *after > *before && differ(*before, *after);
  }
  // Without counters, what decides it.
  return has_other_shape(slower, faster) || faster.registers_per_thread < slower.registers_per_thread ||
         main_launch(faster)->shared_bytes_per_block < main_launch(slower)->shared_bytes_per_block;
}

bool counters_differ(const Advice& advice, const KernelStats& slower, const KernelStats& faster) {
  return std::ranges::any_of(advice.evidence, [&](const Evidence& item) {
    const auto before = slower.metrics.find(item.name), after = faster.metrics.find(item.name);
    return before != slower.metrics.end() && after != faster.metrics.end() && differ(before->second, after->second);
  });
}

}  // namespace

std::optional<StepCounts> counts_in(const Tables& run) {
  if (run.api_calls.empty()) return std::nullopt;
  StepCounts counts;
  for (const ApiTotal& call : run.api_calls) counts.add_calls(api_role(call.name), call.time.count);
  for (const TransferTotal& copy : run.transfers)
    counts.copied_bytes += copy.kind.crosses_bus() ? copy.bytes.value_or(0) : 0;
  return counts;
}

Change sign_in_run(const Pairing& runs, Cause cause) {
  return runs.per_step(sign_of(runs.baseline, cause.sign()), sign_of(runs.candidate, cause.sign()));
}

bool has_moved_in_run(const Pairing& runs, Cause cause, bool candidate_is_slower) {
  if (cause.sign() == Sign::kUnoverlappedTime) {
    const double gained = overlap_in(runs.candidate.time) - overlap_in(runs.baseline.time);
    return (candidate_is_slower ? -gained : gained) > kClearShare / 2;
  }
  const Change sign = sign_in_run(runs, cause);
  return sign.baseline && sign.candidate && differ(*sign.baseline, *sign.candidate) &&
         (*sign.candidate > *sign.baseline) == candidate_is_slower;
}

bool has_moved_in_kernel(const Advice& advice, const KernelStats& slower, const KernelStats& faster) {
  const auto is_this = [&](const Unchecked& one) { return one.cause == advice.cause; };
  if (std::any_of(faster.unchecked.begin(), faster.unchecked.end(), is_this)) return false;
  if (advice.cause.sign() == Sign::kShape) return has_other_shape(slower, faster);
  if (advice.cause.sign() == Sign::kOccupancy) return has_more_occupancy(slower, faster);
  return counters_differ(advice, slower, faster);
}

}  // namespace hotwarp::compare
