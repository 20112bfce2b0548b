#include "diagnose/program/run.hpp"

#include <algorithm>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "model/kernels/gpu_facts.hpp"

namespace hotwarp::diagnose {

GpuFacts facts_of_run(const ProcessReport& report, const Environment& environment) {
  GpuFacts facts = gpu_facts(environment);
  for (const ApiTotal& call : report.api_calls) facts.is_nvidia &= !call.name.starts_with("hip");
  return facts;
}

Run::Run(const ProcessReport& totals, const Environment& machine)
    : report(totals), environment(machine), caller(find_caller(totals, machine)), gpu(facts_of_run(totals, machine)) {}

Finding Run::advise(const Remedy& remedy) const {
  const bool has_own = caller == Caller::kPyTorch && remedy.pytorch_action != nullptr;
  Finding finding{{.cause = remedy.cause,
                   .fix = {remedy.fix},
                   .title = remedy.title,
                   .action = has_own ? remedy.pytorch_action : remedy.native_action,
                   .why = remedy.why,
                   .risks = remedy.risks,
                   .expect = remedy.expect}};
  reword(finding, caller);
  if (!gpu.is_nvidia)
    finding.action = replace_all(replace_all(finding.action, "`cuda", "`hip"), "CUDA graph", "HIP graph");
  return finding;
}

Opportunity Run::guess(const Remedy& remedy, const std::string& summary, const Evidence& evidence,
                       double saved_ns) const {
  Finding finding = advise(remedy);
  finding.basis = Basis::kHypothesis;
  finding.summary = summary;
  finding.evidence = {evidence};
  return {finding, Estimate{1, 0, 1.2} * saved_ns};
}

Link Run::link() const {
  constexpr double kLargeCopyBytes = 4 << 20;
  double seen = 0;
  for (const TransferTotal& copies : report.transfers) {
    const bool is_large = copies.bytes >= kLargeCopyBytes * static_cast<double>(copies.time.count);
    if (is_large && copies.kind.crosses_bus() && copies.kind.memory == MemoryKind::kPinned)
      seen = std::max(seen, copies.bytes_per_s().value_or(0) / 1e9);
  }
  if (seen > 0) return {seen, 0.9 * seen, true};
  if (gpu.link) return *gpu.link;
  const double copy_rate = gpu.dram_bytes_per_s.value_or(0) / 2e9;  // A copy reads and writes the same memory.
  return {copy_rate, copy_rate / 2};
}

Run::Calls Run::calls(ApiRole role) const {
  Calls sum;
  for (const auto& [name, time] : report.api_calls) {
    if (api_role(name) != role) continue;
    sum.count += static_cast<double>(time.count);
    const double without_slowest = static_cast<double>(std::max<Nanos>(0, time.total_ns - time.max_ns.value_or(0)));
    // A launch that waits for a full queue is the GPU's time, which the median leaves out.
    const bool use_median = time.median_ns && role == ApiRole::kLaunch;
    sum.recurring_ns +=
        use_median ? std::min(without_slowest, static_cast<double>(*time.median_ns) * static_cast<double>(time.count))
                   : without_slowest;
  }
  return sum;
}

RunBound Run::bound() const {
  if (report.time.basis == TimeBasis::kKernelSum || report.time.basis == TimeBasis::kWall) return RunBound::kUnknown;
  const double half_ns = static_cast<double>(report.time.span_ns.value_or(0)) / 2;
  const auto gpu_ns = static_cast<double>(report.time.kernel_ns.value_or(0));
  const auto transfer_ns = static_cast<double>(report.time.transfer_ns.value_or(0));
  if (std::max(gpu_ns, transfer_ns) > half_ns) return gpu_ns >= transfer_ns ? RunBound::kKernel : RunBound::kTransfer;
  return calls(ApiRole::kLaunch).recurring_ns > half_ns ? RunBound::kLaunch : RunBound::kUnknown;
}

}  // namespace hotwarp::diagnose
