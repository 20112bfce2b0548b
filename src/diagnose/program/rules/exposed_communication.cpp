// Communication with no other kernel beside it. It shrinks by as much as there is compute to hide it.
#include <algorithm>
#include <memory>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/program/rules.hpp"
#include "measure/communication.hpp"

namespace hotwarp::diagnose {

namespace {

constexpr Remedy kOverlapExchange{Cause("exposed_communication"),
                                  "overlap_communication",
                                  "The GPU computes nothing while ranks communicate",
                                  "Start each exchange early, on its own stream or as a non-blocking call, and compute "
                                  "meanwhile; send fewer, smaller messages.",
                                  "Overlap the collectives with compute (`async_op=True`, DDP buckets, FSDP prefetch), "
                                  "send BF16, or accumulate under `no_sync()`.",
                                  "An exchange occupies the links and few SMs, so compute can run beside it.",
                                  "The time includes waiting for slower ranks, which only their traces can tell apart. "
                                  "Overlap needs work that does not depend on the exchange.",
                                  "Communication is hidden under other kernels."};

// NCCL also builds all-to-all from sends.
Finding advise_on_exchanges(const Run& run) {
  Nanos sending_ns = 0, all_ns = 0;
  for (const KernelStats& kernel : run.report.kernels) {
    all_ns += kernel.communicates() ? kernel.time.total_ns : 0;
    sending_ns += kernel.has(Trait::kPointToPoint) ? kernel.time.total_ns : 0;
  }
  Finding finding = run.advise(kOverlapExchange);
  if (run.caller == Caller::kPyTorch && 2 * sending_ns > all_ns)
    finding.action =
        "These are sends and receives. In a pipeline, balance the stages, use more micro-batches or interleave them. "
        "For an all-to-all, split the batch so that one part computes while the other travels.";
  return finding;
}

// Compute can hide as much as there is of it, and halving the bytes saves half in any case.
double avoidable_ns(double exposed_ns, double compute_ns) { return std::clamp(compute_ns, exposed_ns / 2, exposed_ns); }

void find_exposed_communication(const Program& program, Opportunities& found) {
  const TimeBreakdown& time = program.report.time;
  if (!time.communication || time.communication->exposed_ns == 0) return;
  const auto exposed_ns = static_cast<double>(time.communication->exposed_ns),
             hidden_ns = static_cast<double>(time.communication->hidden_ns);
  const auto communicators =
      std::make_shared<measure::Communicators>(program.timeline, measure::TimeSet({{0, time.span_ns.value_or(0)}}));
  // Where exchanges are most of the run, a host that is silent during them is waiting by means that were not traced.
  const bool sets_the_pace = 2 * time.communication->exposed_ns > time.span_ns;
  measure::TimeSet on_device_times;
  Sightings exchanges(program);
  double compute_ns = -hidden_ns;
  for (const GpuOp& op : program.timeline.ops) {
    if (communicators->includes(op)) {
      exchanges.add(op.call, static_cast<double>(op.duration()));
      if (sets_the_pace) on_device_times.append(op);
    } else if (op.kind != GpuOp::Kind::kTransfer) {
      compute_ns += static_cast<double>(op.duration());
    }
  }
  const double saved_ns = avoidable_ns(exposed_ns, compute_ns);
  Finding finding = advise_on_exchanges(program);
  finding.basis = Basis::kHypothesis;
  exchanges.locate(finding);
  finding.summary = strf("communication is exposed for {}, and hidden under other kernels for {}",
                         program.time_phrase(exposed_ns), program.time_phrase(hidden_ns));
  finding.evidence = {{"exposed communication", exposed_ns, "ns"}, {"hidden communication", hidden_ns, "ns"}};

  const double gone = saved_ns / (exposed_ns + hidden_ns);
  const auto on_host = [gone, waits = communicators->on_host() + on_device_times, &program](Index /*index*/,
                                                                                            HostNode& node) {
    node.gap_ns -=
        std::min(node.gap_ns, static_cast<float>(gone * static_cast<double>(waits.within(program.gap_before(node)))));
  };
  const auto on_device = [=, &program](Index /*index*/, DeviceNode& node) {
    if (communicators->includes(program.op(node))) node.duration_ns *= static_cast<float>(1 - gone);
  };
  found.push_back({finding, {saved_ns, 0, exposed_ns}, {on_host, on_device}});
}

// Totals do not show overlap, but what exceeds all the other kernels cannot be hidden.
void guess_exposed_communication(const Run& run, Opportunities& found) {
  double exchange_ns = 0, compute_ns = 0;
  for (const KernelStats& kernel : run.report.kernels)
    (kernel.communicates() ? exchange_ns : compute_ns) += static_cast<double>(kernel.time.total_ns);
  if (exchange_ns <= compute_ns) return;
  found.push_back(run.guess(kOverlapExchange,
                            strf("communication takes {}, and all other kernels {}", format_duration(exchange_ns),
                                 format_duration(compute_ns)),
                            {"time in communication", exchange_ns, "ns"}, exchange_ns / 2));
  found.back().finding.action = advise_on_exchanges(run).action;
}

const Listed<ProgramRule> kExchangeRule({120, find_exposed_communication, guess_exposed_communication});

}  // namespace

}  // namespace hotwarp::diagnose
