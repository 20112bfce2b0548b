// A timeline as a graph of what waits for what, which can be replayed with changes. docs/accuracy.md explains it.
#pragma once

#include <functional>
#include <vector>

#include "measure/scope.hpp"
#include "result/finding.hpp"

namespace hotwarp::diagnose {

// A call that launches, waits or allocates, with the host's time since the one before. Other calls count as that time.
// Times are floats to keep millions of nodes small; seven digits are plenty for one node.
struct HostNode {
  enum class Wait : std::uint8_t { kNone, kWork, kDevice };

  Index call = kNoIndex;     // None for the pause between two instances of a range, and for the run's end.
  Index first_work = 0;      // Its device nodes last until the next host node's first.
  Index awaited = kNoIndex;  // The device node that it waits for, or that ends last if it waits for the device.
  float gap_ns = 0;
  float cost_ns = 0;  // Its own time, after any wait.
  std::uint16_t thread = 0;
  ApiRole role = ApiRole::kOther;
  Wait wait : 2 = Wait::kNone;
  bool takes_over : 1 = false;    // Its gap starts when the node before it ends, on another thread.
  bool is_host_work : 1 = false;  // The gap is longer than it takes to get from one launch to the next.
};

enum class Engine : std::uint8_t { kCompute, kUpload, kDownload };

struct DeviceNode {
  Index op = 0;
  Index previous = kNoIndex;    // In its stream.
  Index also_after = kNoIndex;  // An event, the default stream, or whatever it was seen to wait for.
  float duration_ns = 0;
  float launch_lag_ns = 0;  // From the start of its call, if nothing else holds it.
  float queue_lag_ns = 0;   // From the end of the work it follows.
  std::uint16_t device = 0;
  Engine engine = Engine::kCompute;
  bool takes_turns = false;  // It started after the engine's last work, and may not overtake that.
};

// Edits a copy of each node just before it is replayed. Either function may be empty.
struct Edit {
  std::function<void(Index, HostNode&)> on_host = {};
  std::function<void(Index, DeviceNode&)> on_device = {};
};

struct Outcome {
  double run_ns = 0;
  RunBound bound = RunBound::kUnknown;
  RunBound bound_when_idle = RunBound::kUnknown;  // What the host mostly does.
};

struct Schedule {
  std::vector<HostNode> host;      // In order of start. The last is the run's end.
  std::vector<DeviceNode> device;  // In order of launch.
  std::vector<Index> by_start;     // Of `device`. Streams overtake each other, so work can wait for a later launch.
  std::size_t threads = 1, devices = 1;
  double tail_ns = 0;  // What the span holds after all nodes, such as pages that migrate back. No edit changes it.
  float typical_launch_ns = 0, typical_launch_lag_ns = 0, typical_queue_lag_ns = 0;

  // The first thing that a host node launches, or null.
  const DeviceNode* work_of(Index node) const {
    return node + 1 < host.size() && host[node].first_work < host[node + 1].first_work ? &device[host[node].first_work]
                                                                                       : nullptr;
  }

  Outcome replay(const std::vector<const Edit*>& changes) const;
};

struct HostCosts {
  Nanos longest_dispatch_ns;   // A longer gap between calls is the program's own work.
  double tracing_ns_per_call;  // 0 if it was not measured.
  double tracing_share;        // Of the host's time for a call, in that case.
};

// `timeline` has been squeezed to `scope`. Unchanged, the schedule replays to the span, less what tracing added.
Schedule make_schedule(const View& timeline, const measure::Scope& scope, const HostCosts& costs);

}  // namespace hotwarp::diagnose
