// A part of a timeline, which is how all analysis sees one. The timeline stays as it was built, and outlives its views.
#pragma once

#include "model/runs/selection.hpp"
#include "model/runs/timeline.hpp"

namespace hotwarp::inline model {

// `View{timeline}` shows all of it. An index of a call, an operation or a range counts those that are shown.
struct View {
  const Timeline& whole;

  Selection<ApiCall> calls{whole.calls};
  Selection<GpuOp> ops{whole.ops};
  Selection<Range> ranges{whole.ranges};
  Selection<Overhead> overheads{whole.overheads};
  Selection<SyncTarget> sync_targets{whole.sync_targets};
  Selection<HostSample> samples{whole.samples};

  // What the events refer to.
  const CallSites& sites = whole.sites;
  const std::vector<ApiFunction>& functions = whole.functions;
  const std::vector<KernelLaunch>& kernels = whole.kernels;
  const std::vector<KernelClass>& classes = whole.classes;
  const std::vector<Transfer>& transfers = whole.transfers;
  const std::vector<Stream>& streams = whole.streams;
  const std::vector<std::int64_t>& threads = whole.threads;
  const StringPool& range_names = whole.range_names;

  ApiRole role(const ApiCall& call) const { return whole.role(call); }
  const Transfer* transfer(const GpuOp& op) const { return whole.transfer(op); }
  bool is_migration(const GpuOp& op) const { return whole.is_migration(op); }
};

}  // namespace hotwarp::inline model
