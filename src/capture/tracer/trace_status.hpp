// What a trace that is still being written shows so far.
#pragma once

#include <optional>
#include <string>

#include "capture/tracer/hot_kernels.hpp"
#include "capture/tracer/site_names.hpp"
#include "model/basics.hpp"
#include "pipeline/options.hpp"

namespace hotwarp::capture {

struct TraceStatus {
  struct Steps {
    std::uint64_t traced = 0, untraced = 0;
    Nanos mean_ns = 0;
    double launches = 0;          // In each.
    bool leave_gpu_idle = false;  // Otherwise the tracer's cost is hidden behind the GPU's work.
    std::string loop = {};        // As the report would name it.
  };

  std::optional<Steps> steps = {};
  std::string awaited = "a loop";  // What would show which loop is the step. Empty if it is known to be `steps`.
  bool can_pause = false, launches_graphs = false;
  bool is_timing = false;  // The tracer has detached, and its untraced calls have begun to come.
  bool is_pytorch = false;
  std::size_t details = 0;          // How often some steps have been described in detail.
  std::vector<HotKernel> hot = {};  // Of the steps.
};

// A trace that cannot be read yet shows nothing.
TraceStatus poll_trace(const std::string& trace, const pipeline::AnalyzeOptions& options, SiteNames& names,
                       bool wants_hot);

}  // namespace hotwarp::capture
