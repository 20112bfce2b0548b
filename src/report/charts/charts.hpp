// Each returns nothing where there is nothing to draw, and is small however much there is.
#pragma once

#include <optional>

#include "model/systems.hpp"
#include "report/charts/svg.hpp"
#include "result/analysis.hpp"
#include "result/comparison.hpp"

namespace hotwarp::report {

std::optional<Chart> sunburst_chart(const std::vector<StageStats>& stages, StageClock clock, Palette& colours);
Chart frames_chart(const FrameTimes& times, Palette& colours);
std::optional<Chart> memory_chart(const MemoryUse& memory);
// A point links to "#kernel-N", counting from 0.
std::optional<Chart> roofline_chart(const std::vector<KernelStats>& kernels, Palette& colours);
std::vector<Chart> waterfall_charts(const Comparison& comparison, std::size_t candidate);
// One of GPU time and one of host time, each twice as wide as the other charts.
std::vector<Chart> flame_charts(const Analysis& analysis);
Chart systems_chart(const std::vector<System>& systems);

// The charts of one run, and the colours that they gave out.
struct RunCharts {
  explicit RunCharts(const Analysis& analysis);

  Palette stage_colours, kernel_colours;
  std::vector<Chart> steps, memory, stages, kernels;
};

// The charts that go into files of their own.
std::vector<Chart> all_charts(const Analysis& analysis);
std::vector<Chart> all_charts(const Comparison& comparison);
std::vector<Chart> all_charts(const Trials& trials);

std::string figures_html(const std::vector<Chart>& charts);

// A last section for a Markdown report that has the charts' files beside it.
std::string charts_markdown(const std::vector<Chart>& charts);

}  // namespace hotwarp::report
