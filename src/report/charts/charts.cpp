#include "report/charts/charts.hpp"

#include "base/format.hpp"

namespace hotwarp::report {

RunCharts::RunCharts(const Analysis& analysis) {
  // The stacked bars choose first, since they depend on colour alone.
  std::vector<Chart> by_frame;
  by_frame.reserve(analysis.frames.size());
  for (const FrameTimes& times : analysis.frames) {
    (times.clock == StageClock::kStep ? steps : by_frame).push_back(frames_chart(times, stage_colours));
  }
  for (const StageClock clock : {StageClock::kGpu, StageClock::kHost}) {
    if (auto chart = sunburst_chart(analysis.stages, clock, stage_colours)) stages.push_back(std::move(*chart));
  }
  stages.insert(stages.end(), by_frame.begin(), by_frame.end());

  std::vector<MemoryUse> gpus = analysis.code.other_memory;
  if (analysis.code.memory) gpus.insert(gpus.begin(), *analysis.code.memory);
  for (const MemoryUse& gpu : gpus) {
    if (auto chart = memory_chart(gpu)) memory.push_back(std::move(*chart));
  }

  for (const KernelStats& kernel : analysis.kernels) kernel_colours.colour(kernel.short_name);
  if (auto chart = roofline_chart(analysis.kernels, kernel_colours)) kernels.push_back(std::move(*chart));
}

std::vector<Chart> all_charts(const Analysis& analysis) {
  RunCharts run(as_judged(analysis));
  std::vector<Chart> charts = std::move(run.steps);
  charts.insert(charts.end(), run.memory.begin(), run.memory.end());
  charts.insert(charts.end(), run.stages.begin(), run.stages.end());
  charts.insert(charts.end(), run.kernels.begin(), run.kernels.end());
  return charts;
}

std::vector<Chart> all_charts(const Comparison& comparison) {
  std::vector<Chart> charts;
  for (std::size_t candidate = 0; candidate < comparison.candidates.size(); ++candidate) {
    for (Chart& chart : waterfall_charts(comparison, candidate)) charts.push_back(std::move(chart));
  }
  return charts;
}

std::string figures_html(const std::vector<Chart>& charts) {
  std::string html;
  for (const Chart& chart : charts) html += chart.as_figure();
  return charts.empty() ? "" : strf(R"(<div class="figures">{}</div>)", html);
}

std::string charts_markdown(const std::vector<Chart>& charts) {
  std::string markdown = charts.empty() ? "" : "\n## Charts\n";
  for (const Chart& chart : charts) markdown += strf("\n![{}]({})\n", chart.name, chart.file_name());
  return markdown;
}

}  // namespace hotwarp::report
