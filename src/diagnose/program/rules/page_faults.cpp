// A kernel loses its stalls on managed memory, and gains a bulk copy.

#include <algorithm>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/program/rules.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kPrefetch{
    Cause("unified_memory"),
    "prefetch",
    "waits for page faults in managed memory",
    "Call `cudaMemPrefetchAsync` on its buffers before the launch, or initialise them on the device.",
    nullptr,
    "Each fault stalls the kernel while the driver moves a few pages; a prefetch moves them in bulk.",
    "It must fit in the GPU's memory, and the host touching it again moves it back; Windows and WSL cannot "
    "prefetch.",
    "A few large migrations before the kernel, and none during it."};

// The migrations that ran during some launches of a kernel.
struct Paging {
  std::uint64_t launches = 0, migrations = 0;
  double kernel_ns = 0, migration_ns = 0, bytes = 0;
};

Opportunity prefetching(const Run& run, const KernelStats& kernel, const Paging& paging) {
  constexpr double kLeastOwnShare = 0.02;
  // ncu migrates everything before it measures, so its duration, where there is one, is the kernel's own.
  const double own_ns = kernel.profiled_mean_ns.value_or(0) * static_cast<double>(paging.launches);
  const double stalled_ns = own_ns > 0 ? paging.kernel_ns - own_ns
                                       : std::min((1 - kLeastOwnShare) * paging.kernel_ns,
                                                  calibration::kStallPerCopyTime * paging.migration_ns);
  const double prefetch_ns = paging.bytes > 0 ? std::min(paging.migration_ns, paging.bytes / run.link().bytes_per_ns)
                                              : paging.migration_ns / 2;
  const double saved_ns = std::max(0.0, stalled_ns - prefetch_ns);

  Finding finding = run.advise(kPrefetch);

  finding.kernel = kernel.name;
  finding.stage = kernel.stage;
  finding.summary = strf("{} take {} during the kernel's {}", format_plural(paging.migrations, "small migration"),
                         format_duration(paging.migration_ns), format_duration(paging.kernel_ns));
  if (own_ns > 0) finding.summary += strf("; under ncu, with the data in place, it takes {}", format_duration(own_ns));
  finding.evidence = {{"migrations", static_cast<double>(paging.migrations)},
                      {"their time", paging.migration_ns, "ns"},
                      {"kernel time", paging.kernel_ns, "ns"}};
  return {finding,
          {saved_ns, std::max(0.0, std::min(saved_ns, paging.migration_ns) - prefetch_ns),
           std::max(saved_ns, std::min(1.3 * saved_ns, paging.kernel_ns - prefetch_ns))},
          {},
          {&kernel}};
}

void find_page_faults(const Program& program, Opportunities& found) {
  const View& timeline = program.timeline;
  const Selection<GpuOp> faults = timeline.ops.where([&](const GpuOp& op, Index /*index*/) {
    return timeline.is_migration(op) && !timeline.transfer(op)->prefetched;
  });
  if (faults.empty()) return;

  std::map<std::string, std::pair<const KernelStats*, Paging>> by_kernel;
  auto next = faults.begin();
  for (const GpuOp& op : timeline.ops) {
    if (op.kind != GpuOp::Kind::kKernel) continue;
    next = std::find_if(next, faults.end(), [&](const GpuOp& fault) { return fault.start >= op.start; });
    if (next == faults.end() || next->start >= op.end) continue;
    auto& [kernel, paging] = by_kernel[program.kernels[op.what]->name];
    kernel = program.kernels[op.what];
    paging.kernel_ns += static_cast<double>(op.duration());
    for (++paging.launches; next != faults.end() && next->start < op.end; ++next) {
      ++paging.migrations;
      paging.migration_ns += static_cast<double>(next->duration());
      paging.bytes += static_cast<double>(timeline.transfer(*next)->bytes);
    }
  }

  for (const auto& [name, entry] : by_kernel) found.push_back(prefetching(program, *entry.first, entry.second));
}

void guess_page_faults(const Run& run, Opportunities& found) {
  constexpr double kFaultSizedNs = 20'000;  // A prefetch moves 2 MB at a time, which takes longer on any bus.
  for (const auto& [kind, time, bytes] : run.report.transfers) {
    const auto ns = static_cast<double>(time.total_ns);
    if (kind != TransferKind{Direction::kHostToDevice, MemoryKind::kUnified} || ns == 0) continue;
    const bool are_faults =
        bytes ? ratio(*bytes, time.count) < calibration::kSmallCopyBytes : ratio(ns, time.count) < kFaultSizedNs;
    if (!are_faults || run.report.kernels.empty()) continue;
    const KernelStats& kernel = run.report.kernels.front();
    found.push_back(prefetching(
        run, kernel, {kernel.launches, time.count, static_cast<double>(kernel.time.total_ns), ns, bytes.value_or(0)}));
    found.back().finding.basis = Basis::kHypothesis;
  }
}

const Listed<ProgramRule> kPageFaultRule({10, find_page_faults, guess_page_faults});

}  // namespace
}  // namespace hotwarp::diagnose
