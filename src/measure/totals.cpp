#include "measure/totals.hpp"

#include <map>

#include "base/format.hpp"
#include "base/memo.hpp"
#include "base/parallel.hpp"
#include "measure/communication.hpp"
#include "measure/stage_statistics.hpp"
#include "measure/tables.hpp"

namespace hotwarp::measure {
namespace {

// Measures the union of intervals that arrive in order of their starts.
class Coverage {
 public:
  void add(Interval interval) {
    covered_ns_ += std::max<Nanos>(0, interval.end - std::max(interval.start, reach_));
    reach_ = std::max(reach_, interval.end);
  }
  Nanos covered_ns() const { return covered_ns_; }

 private:
  Nanos covered_ns_ = 0, reach_ = -kLatestTime;
};

TimeBreakdown break_down(const View& timeline, const Scope& scope) {
  const Nanos span_ns = scope.span.duration();
  TimeBreakdown time{.basis = TimeBasis::kTimeline,
                     .span_ns = span_ns,
                     .startup_ns = scope.startup_ns,
                     .paused_ns = scope.paused_ns > 0 ? std::optional(scope.paused_ns) : std::nullopt,
                     .kernel_ns = 0,
                     .graph_ns = 0,
                     .transfer_ns = 0};
  Coverage any;
  std::map<std::uint32_t, std::pair<DeviceTime, Coverage>> devices;
  std::vector<std::pair<DeviceTime, Coverage>*> device_of_stream(timeline.streams.size());
  for (const GpuOp& op : timeline.ops) {
    auto*& entry = device_of_stream[op.stream];
    if (entry == nullptr) entry = &devices[timeline.streams[op.stream].device];
    auto& [device, busy] = *entry;
    any.add(op);
    busy.add(op);
    if (op.kind == GpuOp::Kind::kKernel) device.kernel_ns += op.duration();
    if (op.kind == GpuOp::Kind::kTransfer) device.transfer_ns += op.duration();
    if (op.kind == GpuOp::Kind::kGraph) *time.graph_ns += op.duration();
  }
  for (const auto& [id, entry] : devices) {
    const auto& [device, busy] = entry;
    time.devices.push_back({id, busy.covered_ns(), span_ns - busy.covered_ns(), device.kernel_ns, device.transfer_ns});
    *time.kernel_ns += device.kernel_ns;
    *time.transfer_ns += device.transfer_ns;
  }
  time.gpu_busy_ns = any.covered_ns();
  time.idle_ns = span_ns - any.covered_ns();

  if (timeline.functions.empty()) return time;  // Calls were not traced, which is not the same as none.
  time.api_ns = time.sync_ns = 0;
  TimeSet::Cursor span(scope.span);
  for (const ApiCall& call : timeline.calls) {
    const Nanos ns = span.within(call);
    *time.api_ns += ns;
    if (is_sync(timeline.role(call))) *time.sync_ns += ns;
  }
  return time;
}

std::vector<KernelStats> sum_kernels(const View& timeline, const StageTree& stages) {
  std::vector<std::vector<Nanos>> durations(timeline.kernels.size());
  std::vector<std::size_t> counts(durations.size());
  for (const GpuOp& op : timeline.ops) {
    if (op.kind == GpuOp::Kind::kKernel) ++counts[op.what];
  }
  for (std::size_t i = 0; i < counts.size(); ++i) durations[i].reserve(counts[i]);
  Memo<2, Nanos> ns_by_kernel_and_stage;
  for (const GpuOp& op : timeline.ops) {
    if (op.kind != GpuOp::Kind::kKernel) continue;
    durations[op.what].push_back(op.duration());
    ns_by_kernel_and_stage.get({op.what, stages.stage_of_call(op.call)}, [] { return 0; }) += op.duration();
  }
  std::vector<std::vector<std::pair<Index, Nanos>>> stage_ns(timeline.kernels.size());
  ns_by_kernel_and_stage.for_each([&](const auto& key, Nanos ns) { stage_ns[key[0]].emplace_back(key[1], ns); });

  KernelTable table;
  for (std::size_t kernel = 0; kernel < durations.size(); ++kernel) {
    std::vector<Nanos>& own = durations[kernel];
    if (own.empty()) continue;
    ShapeStats launches{timeline.kernels[kernel], own.size(), tally_without_median(own)};
    for (const auto& [stage, ns] : stage_ns[kernel]) launches.stage_ns[stages.path_names(stage)] += ns;
    table.add(launches, std::move(own));
  }
  return std::move(table).finish();
}

void sum_transfers_and_graphs(const View& timeline, ProcessReport& report) {
  std::map<TransferKind, std::pair<std::vector<Nanos>, double>> transfers;
  std::map<Index, std::vector<Nanos>> graphs;
  for (const GpuOp& op : timeline.ops) {
    if (op.kind == GpuOp::Kind::kGraph) graphs[op.what].push_back(op.duration());
    if (const Transfer* transfer = timeline.transfer(op)) {
      auto& [durations, bytes] = transfers[transfer->kind];
      durations.push_back(op.duration());
      bytes += static_cast<double>(transfer->bytes);
    }
  }
  for (auto& [kind, sums] : transfers) report.transfers.push_back({kind, tally_of(std::move(sums.first)), sums.second});
  for (auto& [id, durations] : graphs) report.graphs.push_back({strf("graph {}", id), tally_of(std::move(durations))});
}

std::vector<ApiTotal> sum_calls(const View& timeline) {
  std::vector<std::size_t> counts(timeline.functions.size());
  for (const ApiCall& call : timeline.calls) ++counts[call.function];
  std::vector<std::vector<Nanos>> durations(counts.size());
  for (std::size_t i = 0; i < counts.size(); ++i) durations[i].reserve(counts[i]);
  for (const ApiCall& call : timeline.calls) durations[call.function].push_back(call.duration());
  std::vector<ApiTotal> totals;
  for (std::size_t i = 0; i < durations.size(); ++i) {
    if (!durations[i].empty()) totals.push_back({timeline.functions[i].name, tally_of(std::move(durations[i]))});
  }
  return totals;
}

}  // namespace

ProcessReport sum_timeline(const View& timeline, const Scope& scope, const StageTree& stages) {
  const Communicators communicators(timeline, scope.span);
  ProcessReport report;
  report.process = timeline.whole.process;
  report.range_instances = scope.range_instances;
  report.gpu_page_faults = timeline.whole.gpu_page_faults;
  report.cpu_page_faults = timeline.whole.cpu_page_faults;
  run_together({[&] { report.stages = stage_statistics(timeline, scope, stages, communicators); },
                [&] { report.kernels = sum_kernels(timeline, stages); },
                [&] { report.api_calls = sum_calls(timeline); },
                [&] { communicators.measure(report.time = break_down(timeline, scope)); },
                [&] { sum_transfers_and_graphs(timeline, report); }});
  consolidate_tables(report);
  return report;
}

}  // namespace hotwarp::measure
