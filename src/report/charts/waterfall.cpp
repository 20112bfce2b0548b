// From the baseline's bar to the candidate's, one change a row.
#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "report/charts/charts.hpp"

namespace hotwarp::report {
namespace {

Scale scale_of(const Waterfall& waterfall) {
  constexpr double kLabelWidth = 168;
  Scale x{0, waterfall.baseline_ns, kLabelWidth, kBarRowRight};
  double level = waterfall.baseline_ns;
  for (const Waterfall::Bar& bar : waterfall.bars) {
    level += bar.delta_ns;
    x.low = std::min(x.low, level);
    x.high = std::max(x.high, level);
  }
  return x;
}

Chart waterfall_chart(const Waterfall& waterfall, std::string name, std::string title, std::string note) {
  Chart chart{std::move(name), std::move(title), std::move(note)};
  const Scale x = scale_of(waterfall);
  const auto link_rows = [&](double level) {
    chart.line({x(level), chart.height - 4}, {x(level), chart.height + 4}, "edge");
  };
  double level = waterfall.baseline_ns;
  chart.bar_row("Baseline", x, 0, level, Palette::kNeutral, format_duration(level));
  for (const auto& [label, delta_ns] : waterfall.bars) {
    link_rows(level);
    chart.bar_row(label, x, level, level + delta_ns, delta_ns < 0 ? Palette::kFaster : Palette::kSlower,
                  (delta_ns < 0 ? "−" : "+") + format_duration(std::abs(delta_ns)));
    level += delta_ns;
  }
  link_rows(level);
  chart.bar_row("Candidate", x, 0, waterfall.candidate_ns, Palette::kNeutral, format_duration(waterfall.candidate_ns));
  return chart;
}

}  // namespace

std::vector<Chart> waterfall_charts(const Comparison& comparison, std::size_t candidate) {
  const RunComparison& run = comparison.candidates[candidate];
  const bool is_alone = comparison.candidates.size() == 1;
  const std::string number = is_alone ? "" : strf("-{}", candidate + 1), whose = is_alone ? "" : ": " + run.label;
  const std::string per_step = run.per_step ? ", per " + run.per_step->name : "";
  const char* caveat = run.verdict == Verdict::kNotComparable ? " The runs are not comparable." : "";
  std::vector<Chart> charts;
  if (const auto& work = run.by_work) {
    charts.push_back(waterfall_chart(*work, "waterfall" + number, "What changed" + whose,
                                     strf("By {}{}.{}", work->measure, per_step, caveat)));
  }
  if (const auto& stages = run.by_stage) {
    charts.push_back(waterfall_chart(*stages, "waterfall-stages" + number, "Where it changed" + whose,
                                     strf("By each stage's own {}{}.{}", stages->measure, per_step, caveat)));
  }
  return charts;
}

}  // namespace hotwarp::report
