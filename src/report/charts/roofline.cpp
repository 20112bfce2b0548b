// Each kernel's arithmetic rate against its arithmetic per byte of DRAM traffic, under the GPU's limits.
#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/text.hpp"
#include "report/charts/charts.hpp"

namespace hotwarp::report {
namespace {

constexpr double kPlotLeft = 50, kPlotRight = kChartWidth - 14, kPlotTop = 22, kPlotBottom = 250;
constexpr std::size_t kMostPoints = 100, kMostNamedDots = 8;

struct Dot {
  std::size_t index;
  const KernelStats& kernel;
  const Roofline& place;
};

// Both axes are in powers of ten.
struct Plane {
  Scale x, y;

  Point at(double flop_per_byte, double flop_per_s) const {
    return {x(std::log10(flop_per_byte)), y(std::log10(flop_per_s))};
  }
};

Plane plane_around(const std::vector<Dot>& dots) {
  constexpr double kMargin = 0.3, kFar = 1e9;
  Plane plane{{kFar, -kFar, kPlotLeft, kPlotRight}, {kFar, -kFar, kPlotBottom, kPlotTop}};
  const auto include = [](Scale& scale, double value) {
    scale.low = std::min(scale.low, std::floor(std::log10(value) - kMargin));
    scale.high = std::max(scale.high, std::log10(value) + kMargin);
  };
  for (const auto& [index, kernel, place] : dots) {
    include(plane.x, place.flop_per_byte);
    include(plane.x, place.peak_flop_per_s / place.peak_bytes_per_s / 5);  // Room to name both roofs.
    include(plane.x, place.peak_flop_per_s / place.peak_bytes_per_s * 10);
    include(plane.y, place.flop_per_s);
    include(plane.y, place.peak_flop_per_s);
    include(plane.y, place.peak_flop_per_s / 10);
  }
  return plane;
}

void add_axes(const Plane& plane, Chart& chart) {
  const auto each_power = [](const Scale& scale, const auto& draw) {
    const int stride = static_cast<int>(scale.high - scale.low) / 9 + 1;
    for (auto power = static_cast<int>(scale.low); power <= scale.high; power += stride) draw(power, scale(power));
  };
  each_power(plane.x, [&](int power, double x) {
    chart.line({x, kPlotTop}, {x, kPlotBottom}, "grid");
    chart.text({x, kPlotBottom + 15}, format_number(std::pow(10, power)), "middle faint small");
  });
  each_power(plane.y, [&](int power, double y) {
    chart.line({kPlotLeft, y}, {kPlotRight, y}, "grid");
    chart.text({kPlotLeft - 6, y + 4}, format_number(std::pow(10, power - 9)), "end faint small");
  });
  chart.text({0, kPlotTop - 10}, "GFLOP/s", "faint small");
  chart.text({(kPlotLeft + kPlotRight) / 2, kPlotBottom + 31}, "FLOP per byte of DRAM traffic", "middle faint small");
}

// The peaks follow the clocks, so each precision's roof is that of its longest kernel.
void add_roofs(const std::vector<Dot>& dots, const Plane& plane, Chart& chart) {
  std::map<std::string, const Roofline*> roofs;
  for (const Dot& dot : dots) roofs.try_emplace(dot.place.precision, &dot.place);
  for (const auto& [precision, roof] : roofs) {
    const double bandwidth = roof->peak_bytes_per_s;
    const double first = std::max(std::pow(10, plane.x.low), std::pow(10, plane.y.low) / bandwidth);
    const Point foot = plane.at(first, first * bandwidth);
    const Point ridge = plane.at(roof->peak_flop_per_s / bandwidth, roof->peak_flop_per_s);
    chart.line(foot, ridge, "rule");
    chart.line(ridge, {kPlotRight, ridge.y}, "rule");
    const bool is_top = precision == roofs.begin()->first;
    chart.text({kPlotRight - 2, ridge.y + (is_top ? -5 : 13)},
               strf("{} {} TFLOP/s", precision, format_number(roof->peak_flop_per_s / 1e12)), "end small");
    if (is_top) chart.text({ridge.x - 22, ridge.y + 4}, strf("DRAM {}/s", format_bytes(bandwidth)), "end small");
  }
}

// Only the dots that the legend names are stops for the Tab key.
void add_dot(const Dot& dot, const Plane& plane, double longest_ns, std::string_view colour, bool is_named,
             Chart& chart) {
  constexpr double kLargest = 17, kSmallest = 3;
  const auto& [index, kernel, place] = dot;
  const Point at = plane.at(place.flop_per_byte, place.flop_per_s);
  const double radius = std::max(kSmallest, kLargest * std::sqrt(kernel.time.total_ns / longest_ns));
  chart.body += strf(R"(<a href="#kernel-{}"{}>)", index, is_named ? "" : R"( tabindex="-1")");
  chart.shape("circle",
              strf(R"(cx="{:.1f}" cy="{:.1f}" r="{:.1f}" fill="{}" class="cut dot")", at.x, at.y, radius, colour),
              strf("{}: {}, {} FLOP/byte, {} GFLOP/s in {}", elide(kernel.short_name, 80),
                   format_duration(kernel.time.total_ns), format_number(place.flop_per_byte),
                   format_number(place.flop_per_s / 1e9), place.precision));
  chart.body += "</a>";
}

// A logarithmic axis has no place for zero, infinity or NaN.
bool can_be_drawn(const Roofline& place) {
  const auto values = {place.flop_per_byte, place.flop_per_s, place.peak_flop_per_s, place.peak_bytes_per_s};
  return std::all_of(values.begin(), values.end(), [](double value) { return value > 1e-30 && value < 1e30; });
}

}  // namespace

std::optional<Chart> roofline_chart(const std::vector<KernelStats>& kernels, Palette& colours) {
  std::vector<Dot> dots;
  for (std::size_t i = 0; i < kernels.size() && dots.size() < kMostPoints; ++i) {
    if (const auto& place = kernels[i].roofline; place && can_be_drawn(*place)) dots.push_back({i, kernels[i], *place});
  }
  if (dots.empty()) return std::nullopt;
  Chart chart{"roofline", "Roofline",
              strf("Shows {} of {}, with area proportional to time. Tensor-core and integer work is not counted.",
                   dots.size(), format_plural(kernels.size(), "kernel"))};
  const Plane plane = plane_around(dots);
  add_axes(plane, chart);
  const double longest_ns = std::max<Nanos>(dots.front().kernel.time.total_ns, 1);
  for (std::size_t i = 0; i < dots.size(); ++i) {
    const KernelStats& kernel = dots[i].kernel;
    const bool is_named = i < kMostNamedDots;
    const std::string_view colour = is_named ? colours.colour(kernel.short_name) : Palette::kNeutral;
    add_dot(dots[i], plane, longest_ns, colour, is_named, chart);
    if (!is_named) continue;
    const std::size_t row = i / 2, column = i % 2;
    chart.height = kPlotBottom + 60 + 18.0 * row;
    chart.key({kChartWidth / 2 * column, chart.height - 6}, colour, kernel.short_name, kChartWidth / 2 - 8);
  }
  add_roofs(dots, plane, chart);
  return chart;
}

}  // namespace hotwarp::report
