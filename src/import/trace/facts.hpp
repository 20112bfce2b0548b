// The records of the tracer's file that are not events.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "import/trace/records.hpp"
#include "model/environment.hpp"
#include "model/notice.hpp"

namespace hotwarp::import {

class TraceFacts {
 public:
  void read(trace::Tag tag, TraceFields& in);

  KernelLaunch launch(std::size_t kernel) const;
  Environment environment_of(const Timeline& timeline) const;
  // What the trace lacks.
  Notices notices(bool has_cuda_events) const;

  struct Kernel {
    std::size_t name;  // In `texts`.
    KernelLaunch launch;
  };

  ProcessId process;
  std::optional<bool> can_detach;  // Absent from the traces of older tracers.
  std::vector<std::string> texts;
  std::vector<Kernel> kernels;
  std::map<std::uint32_t, std::uint32_t> device_of_context;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Stream::Kind> stream_kinds;  // By context and stream.

 private:
  const std::string& text(TraceFields& in) const { return texts[in.number_below(texts.size())]; }
  void read_device(TraceFields& in);

  Environment environment_;
  std::map<std::uint32_t, Device> devices_;
  Notices problems_;
  std::uint64_t dropped_ = 0, untimed_ = 0;
  bool has_end_ = false;
};

}  // namespace hotwarp::import
