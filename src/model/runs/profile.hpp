#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/environment.hpp"
#include "model/kernels/accesses.hpp"
#include "model/kernels/counters.hpp"
#include "model/notice.hpp"
#include "model/runs/timeline.hpp"
#include "model/summary.hpp"

namespace hotwarp::inline model {

// The profilers. Each measures in its own way, so their times never compare.
enum class Tool { kNone, kNsightCompute, kNsightSystems, kNvprof, kPyTorch, kXla, kHotwarp };

struct Format {
  std::string_view name;  // "ncu-report"
  Tool tool = Tool::kNone;

  auto operator<=>(const Format&) const = default;
};

struct Input {
  std::string path;
  std::vector<Format> formats;  // Several in a paste.
  Environment environment = {};

  std::string format_name() const;  // "ncu-text+nsys-stats"
  bool is_from(Tool tool) const;
};

struct SanitizerLog {
  bool clean = true;
  std::uint64_t errors = 0;
  std::vector<std::string> messages = {};  // The first few errors, or why the run counts as failed.
};

// Wall times taken around the program's process.
struct WallTimes {
  std::vector<Nanos> plain_ns;     // With no profiler attached, one for each process.
  std::optional<Nanos> traced_ns;  // Under the tracer that made the timeline.
  // What that tracer added to each API call, if it was measured.
  std::optional<double> tracing_ns_per_call;
};

// A figure that a benchmark printed, such as a throughput.
struct PrintedMetric {
  std::string unit;
  std::vector<double> values;  // One for each process.
};

// Everything known about one run, from one file or several.
struct Profile {
  std::vector<Input> inputs;
  Environment environment;
  Notices notices;

  std::vector<Timeline> timelines;  // One for each process.
  std::vector<ProfiledLaunch> launches;
  std::vector<AccessedLaunch> accesses;
  std::optional<Summary> summary;
  std::optional<StageTimers> timers;
  std::optional<SanitizerLog> sanitizer;
  WallTimes wall;
  std::map<std::string, PrintedMetric> printed;

  // Adds another file of the same run. A table that is already there is kept, never summed, with a warning.
  void absorb(Profile other);
};

}  // namespace hotwarp::inline model
