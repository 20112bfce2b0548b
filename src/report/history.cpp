#include "report/history.hpp"

#include <functional>

#include "base/format.hpp"
#include "base/json_writer.hpp"
#include "base/statistics.hpp"
#include "compare/statistics.hpp"
#include "report/comparison/comparison.hpp"

namespace hotwarp::report {

std::vector<TrackedTime> tracked_times(const std::string& benchmark, const Analysis& run) {
  const compare::Samples wall_ns(run.wall.plain_ns.begin(), run.wall.plain_ns.end());
  if (wall_ns.empty()) return {};
  return {{benchmark, compare::typical_value(wall_ns), compare::typical_interval(wall_ns), run.environment.gpu()}};
}

// A small kernel's time would only raise false alarms.
std::vector<TrackedTime> tracked_times(const std::string& benchmark, const Comparison& comparison) {
  constexpr double kLeastShare = 0.05;
  std::vector<TrackedTime> times;
  for (const RunComparison& run : comparison.candidates) {
    const std::optional<double> whole_ns = run.end_to_end ? run.end_to_end->value.candidate : std::nullopt;
    if (!whole_ns) continue;
    const std::string name = comparison.candidates.size() > 1 ? run.label
                             : !benchmark.empty()             ? benchmark
                             : run.per_step                   ? "step"
                                                              : "run";
    times.push_back({name, *whole_ns, {}, verdict_line(run)});
    for (const KernelChange& kernel : run.kernels) {
      if (const auto ns = kernel.time_ns.candidate; ns && *ns >= kLeastShare * *whole_ns)
        times.push_back({strf("{}/{}", name, kernel.name), *ns});
    }
  }
  return times;
}

std::string render_history(const std::vector<TrackedTime>& times, const std::string& format) {
  JsonWriter json;
  const auto for_bencher = [&](const TrackedTime& time) {
    json.field("value", time.ns);
    if (time.interval_ns) json.field("lower_value", time.interval_ns->low).field("upper_value", time.interval_ns->high);
  };
  const auto for_github = [&](const TrackedTime& time) {
    json.field("name", time.name).field("unit", "ms").field("value", time.ns / 1e6);
    if (time.interval_ns) json.field("range", strf("± {:.3g}", (time.interval_ns->high - time.interval_ns->low) / 2e6));
    if (!time.remark.empty()) json.field("extra", time.remark);
  };
  std::vector<std::function<void()>> entries;
  entries.reserve(times.size());
  for (const TrackedTime& time : times) entries.emplace_back([&] { for_github(time); });
  if (format != "bencher") return json.value(entries), json.finish();
  json.value([&] {
    for (const TrackedTime& time : times)
      json.field(time.name, [&] { json.field("latency", [&] { for_bencher(time); }); });
  });
  return json.finish();
}

}  // namespace hotwarp::report
