#include "measure/communication.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace hotwarp::measure {

bool is_host_communication(std::string_view range_name) {
  constexpr std::string_view kPrefix = "MPI_";
  if (range_name.starts_with("MPI:")) range_name.remove_prefix(4);  // The NVTX domain, where a tool shows it.
  return range_name.starts_with(kPrefix) &&
         starts_with_any(range_name.substr(kPrefix.size()),
                         {"All", "Barrier", "Bcast", "Reduce", "Gather", "Scatter", "Scan", "Exscan", "Neighbor",
                          "Send", "Ssend", "Recv", "Mrecv", "Probe", "Mprobe", "Wait", "Win_fence", "Finalize"});
}

Communicators::Communicators(const View& timeline, const TimeSet& span) : timeline_(timeline) {
  std::vector<bool> is_mpi(timeline.range_names.size());
  for (Index name = 0; name < is_mpi.size(); ++name) is_mpi[name] = is_host_communication(timeline.range_names[name]);
  if (std::count(is_mpi.begin(), is_mpi.end(), true) == 0) return;
  for (const Range& range : timeline.ranges) {
    if (is_mpi[range.name]) on_host_.append(range);
  }
  on_host_ = on_host_ & span;
}

void Communicators::measure(TimeBreakdown& time) const {
  if (on_host_.duration() == 0 && std::ranges::none_of(timeline_.classes, &KernelClass::communicates)) return;
  time.communication = measure_on(std::nullopt);
  for (DeviceTime& device : time.devices) {
    device.communication = time.devices.size() == 1 ? time.communication : measure_on(device.device);
  }
}

// A copy does not hide communication, since it is as often the communication's own staging as it is other work.
std::optional<Communication> Communicators::measure_on(std::optional<std::uint32_t> device) const {
  TimeSet communicating, computing, busy;
  for (const GpuOp& op : timeline_.ops) {
    if (device && timeline_.streams[op.stream].device != device) continue;
    if (on_host_.duration() > 0) busy.append(op);
    if (op.kind != GpuOp::Kind::kTransfer) (includes(op) ? communicating : computing).append(op);
  }
  communicating = communicating + on_host_;
  if (communicating.duration() == 0) return std::nullopt;
  const Nanos exposed_ns = (communicating - computing).duration();
  return Communication{exposed_ns, communicating.duration() - exposed_ns, (on_host_ - busy).duration()};
}

}  // namespace hotwarp::measure
