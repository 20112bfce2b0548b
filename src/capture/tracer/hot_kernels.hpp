// Which kernels are worth recording, from a trace that is whole or still growing.
#pragma once

#include <vector>

#include "measure/loops/steps.hpp"
#include "pipeline/options.hpp"

namespace hotwarp::capture {

struct HotShape {
  LaunchShape shape;
  Tally judged = {};  // Its launches in the steady steps, or else in the run.
  Nanos median_ns = 0;
  bool is_in_graph = false;  // Nothing else launches it.
  // Of its own launches, or else of those graphs', and from 0: a usual one near the start, and one that comes later.
  std::uint64_t early = 0, late = 0;
  std::vector<Nanos> times_ns = {};   // Of those same launches.
  std::vector<Nanos> paused_ns = {};  // Of those that were recorded in this run.
};

struct HotKernel {
  std::string name, symbol;
  bool may_communicate = false;
  std::vector<HotShape> shapes = {};  // The longest in all comes first.
  Nanos total_ns = 0;
  Nanos first_start = kLatestTime;  // Of those that are judged, so it gives their order in a step.
};

// One too small to fill a GPU might run beside its own next launch, so the access pass wants that too.
inline bool needs_its_next_launch(const LaunchShape& shape) {
  constexpr double kFewBlocks = 128;  // About one for each SM of a large GPU.
  return shape.grid.volume() < kFewBlocks;
}

// The user's own that take the minimum share, or those of --kernel. The hottest comes first.
std::vector<HotKernel> hot_kernels(const measure::Screened& run, const std::optional<measure::FoundSteps>& steps,
                                   const pipeline::AnalyzeOptions& options);

}  // namespace hotwarp::capture
