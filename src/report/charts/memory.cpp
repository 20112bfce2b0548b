// Memory over a step, stacked by what it holds.
#include <algorithm>

#include "base/format.hpp"
#include "report/charts/charts.hpp"

namespace hotwarp::report {

std::optional<Chart> memory_chart(const MemoryUse& memory) {
  constexpr double kLeftEdge = 60, kTop = 8, kBottom = 190, kKeyWidth = kChartWidth / 3;
  const std::vector<MemoryUse::Moment>& curve = memory.curve;
  if (curve.size() < 2) return std::nullopt;
  Chart chart{strf("memory-{}", memory.device),
              strf("Memory of GPU {} {}", memory.device, memory.failure ? "until it ran out" : "over a step"),
              "By the host's clock, while recording slowed it."};
  double highest = 0;
  for (const MemoryUse::Moment& moment : curve) highest = std::max(highest, static_cast<double>(moment.split.total()));
  const Scale x{0, static_cast<double>(curve.back().time), kLeftEdge, kChartWidth}, y{0, 1.04 * highest, kBottom, kTop};
  for (const double bytes : y.ticks()) {
    chart.line({kLeftEdge, y(bytes)}, {kChartWidth, y(bytes)}, "grid");
    chart.text({kLeftEdge - 6, y(bytes) + 4}, bytes == 0 ? "0" : format_bytes(bytes), "end faint small");
  }
  for (const double ns : x.ticks()) {
    chart.text({x(ns), kBottom + 15}, ns == 0 ? "0" : format_duration(ns),
               x(ns) > kChartWidth - 20 ? "end faint small" : "middle faint small");
  }
  // What lasts lies at the bottom.
  using enum MemoryRole;
  Palette colours;
  std::vector<double> below(curve.size());
  std::size_t keys = 0;
  for (const MemoryRole role : {kParameters, kOptimiser, kOther, kGradients, kActivations}) {
    const std::string_view colour = role == kOther ? Palette::kNeutral : colours.colour(to_string(role));
    std::string upper, lower;
    std::int64_t most = 0;
    for (std::size_t i = 0; i < curve.size(); ++i) {
      const double at = x(static_cast<double>(curve[i].time));
      lower.insert(0, strf(" {:.1f},{:.1f}", at, y(below[i])));
      upper += strf(" {:.1f},{:.1f}", at, y(below[i] += static_cast<double>(curve[i].split[role])));
      most = std::max(most, curve[i].split[role]);
    }
    if (most == 0) continue;
    const std::string_view name = memory.split || role != kOther ? to_string(role) : "there before";
    chart.shape("polygon", strf(R"(points="{}{}" fill="{}")", upper, lower, colour),
                strf("{}: up to {}", name, format_bytes(static_cast<double>(most))));
    const std::size_t row = keys / 3, column = keys++ % 3;
    chart.height = kBottom + 44 + 18 * static_cast<double>(row);
    chart.key({kKeyWidth * static_cast<double>(column), chart.height - 6}, colour, name, kKeyWidth - 6);
  }
  return chart;
}

}  // namespace hotwarp::report
