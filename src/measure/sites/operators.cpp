#include "measure/sites/operators.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/statistics.hpp"
#include "measure/sites/code.hpp"
#include "measure/sites/operator_uses.hpp"

namespace hotwarp::measure {
namespace {

// More than the GPU can do was never done: a mask skipped some of it, or an algorithm such as Winograd's needs less.
std::optional<OperatorWork> credible_work(const OperatorUse& use, const GpuFacts& gpu) {
  const auto peak = gpu.peak_flop_per_s.find(use.role.type);
  const bool is_too_much = use.work && peak != gpu.peak_flop_per_s.end() &&
                           1e9 * use.work->flops / peak->second > ratio(use.gpu_ns, use.calls);
  return is_too_much ? std::nullopt : use.work;
}

void add_operator_rows(const OperatorUses& uses, const SiteIndex& sites, const GpuFacts& gpu, Code& code) {
  constexpr std::size_t kMostRows = 200;  // Shapes that change from step to step have no end.
  std::map<std::tuple<Index, Phase, MathType>, std::vector<const OperatorUse*>> rows;
  for (const OperatorUse& use : uses.all())
    rows[{sites.tree().frame_number(use.site), sites.facts(use.site).phase, use.role.type}].push_back(&use);
  for (const auto& [key, alike] : rows) {
    const OperatorUse& longest = **std::ranges::max_element(alike, {}, &OperatorUse::gpu_ns);
    const Frame& frame = sites.frame(longest.site);
    OperatorStats row{frame.function, longest.role.kind, std::get<Phase>(key), frame.operands, longest.role.type};
    std::erase_if(row.operands, [](const Operand& operand) { return operand.shape.empty(); });
    for (const OperatorUse* use : alike) {
      row.calls += use->calls;
      row.gpu_ns += use->gpu_ns;
    }
    if (const Index line = sites.facts(longest.site).line; line != kNoIndex) row.source = sites.location(line);
    if (const std::optional<OperatorWork> work = credible_work(longest, gpu); work && !work->may_be_masked) {
      row.flops = work->flops;
      if (row.type != MathType::kUnknown) row.bytes = work->bytes(row.type);
      // What comes from a cache can beat the memory's roof.
      if (const auto roof_ns = work->roof_ns(row.type, gpu); roof_ns && *roof_ns <= ratio(row.gpu_ns, row.calls))
        row.roof_pct = 100 * ratio(*roof_ns, ratio(row.gpu_ns, row.calls));
    }
    code.operators.push_back(std::move(row));
  }
  std::ranges::stable_sort(code.operators, std::greater(), &OperatorStats::gpu_ns);
  code.operators.resize(std::min(code.operators.size(), kMostRows));
}

std::optional<ModelFlops> count_flops(const OperatorUses& uses, const GpuFacts& gpu, Nanos kernel_ns, Nanos matrix_ns,
                                      Nanos span_ns) {
  constexpr double kNearlyAll = 0.9, kMostDoubt = 0.05;
  ModelFlops count;
  Nanos counted_ns = 0;
  double ns_at_peak = 0, doubtful_flops = 0;
  for (const OperatorUse& use : uses.all()) {
    const auto peak = gpu.peak_flop_per_s.find(use.role.type);
    const std::optional<OperatorWork> work = credible_work(use, gpu);
    if (!work || peak == gpu.peak_flop_per_s.end()) continue;
    const double flops = work->flops * static_cast<double>(use.calls);
    count.flops += flops;
    doubtful_flops += work->may_be_masked ? flops / 2 : 0;
    ns_at_peak += 1e9 * flops / peak->second;
    counted_ns += use.gpu_ns;
  }
  if (counted_ns == 0 || doubtful_flops > kMostDoubt * count.flops) return std::nullopt;
  count.covered_pct = 100 * ratio(counted_ns, kernel_ns);
  if (ratio(counted_ns, matrix_ns) >= kNearlyAll && ns_at_peak <= static_cast<double>(span_ns))
    count.pct = 100 * ratio(ns_at_peak, span_ns);
  return count;
}

}  // namespace

void add_operators(const View& timeline, const SiteIndex& sites, const GpuFacts& gpu, Nanos span_ns, Code& code) {
  const OperatorUses uses(timeline, sites);
  add_operator_rows(uses, sites, gpu, code);

  std::map<std::string_view, Cost> kinds, types;
  Nanos kernel_ns = 0, matrix_ns = 0;
  std::set<std::int64_t> devices;
  for (const GpuOp& op : timeline.ops) {
    const bool is_kernel = op.kind == GpuOp::Kind::kKernel;
    const OperatorUse* use = uses.of_op(op);
    const KernelRole role =
        !is_kernel       ? KernelRole{op.kind == GpuOp::Kind::kGraph ? OperatorKind::kOther : OperatorKind::kTransfer}
        : use != nullptr ? use->role
                         : KernelRole(timeline.classes[op.what]);
    const Cost cost{.gpu_ns = op.duration(), .launches = is_kernel ? 1U : 0U};
    kinds[to_string(role.kind)] += cost;
    kernel_ns += is_kernel ? cost.gpu_ns : 0;
    if (!multiplies_matrices(role.kind)) continue;
    types[to_string(role.type)] += cost;
    matrix_ns += cost.gpu_ns;
    devices.insert(timeline.streams[op.stream].device);
  }
  code.kinds = costliest_first(kinds);
  code.math_types = costliest_first(types);
  code.model_flops = count_flops(uses, gpu, kernel_ns, matrix_ns, span_ns * std::ssize(devices));
}

}  // namespace hotwarp::measure
