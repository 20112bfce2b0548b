// When a process exchanges data with other ranks, or waits for them.
#pragma once

#include <string_view>
#include <vector>

#include "measure/time_set.hpp"
#include "result/analysis.hpp"

namespace hotwarp::measure {

// Whether a range is an MPI call that can wait for another rank.
bool is_host_communication(std::string_view range_name);

class Communicators {
 public:
  Communicators(const View& timeline, const TimeSet& span);

  bool includes(const GpuOp& op) const {
    return op.kind == GpuOp::Kind::kKernel && timeline_.classes[op.what].communicates();
  }
  const TimeSet& on_host() const { return on_host_; }  // Within the span.

  // Fills in the communication of the process and of its devices.
  void measure(TimeBreakdown& time) const;

 private:
  std::optional<Communication> measure_on(std::optional<std::uint32_t> device) const;

  const View& timeline_;
  TimeSet on_host_;
};

}  // namespace hotwarp::measure
