// The call tree from the top down, each call as wide as its time.
#include <algorithm>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "report/charts/charts.hpp"

namespace hotwarp::report {
namespace {

constexpr double kFlameWidth = 2 * kChartWidth, kLevelHeight = 20, kNarrowest = 1.5;

std::string_view flame_colour(Frame::Kind kind) {
  switch (kind) {
    case Frame::Kind::kModule:
      return "#5fc4a4";
    case Frame::Kind::kOperator:
      return "#f2a65a";
    case Frame::Kind::kBackward:
      return "#b795ea";
    case Frame::Kind::kOptimiser:
      return "#e3c64f";
    default:
      return "#6aa5f0";
  }
}

Chart flame_chart(Chart chart, const std::vector<CallNode>& tree, double steps, bool is_gpu) {
  const auto time_of = [&](const Cost& cost) { return is_gpu ? cost.gpu_ns : cost.host_ns + cost.wait_ns; };
  const double pixels_per_ns = ratio(kFlameWidth, time_of(tree.front()));
  std::vector<double> next_x{0};  // Where the next bar starts, for each depth down to the current node's.
  for (const CallNode& node : tree) {
    next_x.resize(node.depth + 1);
    const Point corner{next_x.back(), kLevelHeight * node.depth};
    const double width = pixels_per_ns * static_cast<double>(time_of(node));
    next_x.back() += width;
    next_x.push_back(corner.x);
    if (width < kNarrowest) continue;
    const std::string name = node.depth == 0 ? "all" : node.name;
    const auto each = [&](Nanos ns) { return format_duration(ratio(ns, steps)); };
    const std::string tip =
        strf("{}: GPU {}, host {}, waiting {}", name, each(node.gpu_ns), each(node.host_ns), each(node.wait_ns));
    chart.box(corner, {width - 0.5, kLevelHeight - 1}, flame_colour(node.kind), tip);
    if (const double waiting = is_gpu ? 0 : width * ratio(node.wait_ns, time_of(node)); waiting >= kNarrowest)
      chart.box({corner.x + width - waiting, corner.y}, {waiting - 0.5, kLevelHeight - 1}, Palette::kNeutral, tip);
    if (width > 4 * kCharacterWidth) chart.text({corner.x + width / 2, corner.y + 13}, name, "on-colour", width - 4);
    chart.height = std::max(chart.height, corner.y + kLevelHeight);
  }
  return chart;
}

}  // namespace

std::vector<Chart> flame_charts(const Analysis& analysis) {
  const std::vector<CallNode>& tree = analysis.code.call_tree;
  if (tree.size() < 2) return {};
  const SteadyState* steady = analysis.judged_steps();
  const double steps = steady != nullptr ? static_cast<double>(steady->steps) : 1;
  const std::string legend = strf(
      "Your functions are blue, modules green, operators orange, the backward pass violet and the optimiser yellow.{}",
      steady != nullptr ? " Times are per step." : "");
  std::vector<Chart> charts{flame_chart({"flame-gpu", "GPU time by caller", legend, kFlameWidth}, tree, steps, true),
                            flame_chart({"flame-host", "Host time by caller",
                                         "The grey part of each bar is time spent waiting for the GPU.", kFlameWidth},
                                        tree, steps, false)};
  std::erase_if(charts, [](const Chart& chart) { return chart.body.empty(); });
  return charts;
}

}  // namespace hotwarp::report
