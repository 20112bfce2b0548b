// Stage time per frame, as stacked bars.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "report/charts/charts.hpp"

namespace hotwarp::report {
namespace {

constexpr double kBarsLeft = 54, kBarsTop = 8, kBarsBottom = 190, kKeyRowHeight = 18;
constexpr double kLeastVisibleHeight = 0.05;  // Less rounds to zero in the SVG.
constexpr std::size_t kKeysInRow = 3, kLongestStageName = 30;
constexpr std::string_view kRest = "(the rest)";

double rest_ns(const FrameTimes::Bar& bar) {
  return std::max(0.0, bar.total_ns - std::accumulate(bar.stage_ns.begin(), bar.stage_ns.end(), 0.0));
}

void add_axes(const FrameTimes& times, const Scale& x, const Scale& y, Chart& chart) {
  for (const double ns : y.ticks()) {
    chart.line({kBarsLeft, y(ns)}, {kChartWidth, y(ns)}, "grid");
    chart.text({kBarsLeft - 6, y(ns) + 4}, ns == 0 ? "0" : format_duration(ns), "end faint small");
  }
  for (const double frame : Scale{1, static_cast<double>(times.frames)}.ticks()) {
    if (frame != std::floor(frame)) continue;
    const double at = x(frame - 0.5);
    chart.text({at, kBarsBottom + 15}, format_number(frame),
               at > kChartWidth - 20 ? "end faint small" : "middle faint small");
  }
}

void add_bar(const FrameTimes& times, std::size_t index, const Scale& x, const Scale& y, Palette& colours,
             Chart& chart) {
  const FrameTimes::Bar& bar = times.bars[index];
  const std::size_t first = index * times.frames_per_bar, end = std::min(first + times.frames_per_bar, times.frames);
  const double slot = x(end) - x(first), left = x(first);
  const double width = slot > 5 ? 0.85 * slot : slot + 0.5;  // Thin bars overlap, or they would shimmer.
  const std::string step = elide(times.step, kLongestStageName);
  const std::string which = end - first == 1 ? strf(" in {} {}", step, end)
                                             : strf(", on average from {0} {1} to {0} {2}", step, first + 1, end);
  double below_ns = 0;
  const auto stack = [&](std::string_view name, std::string_view colour, double ns) {
    const double top = y(std::min(below_ns + ns, y.high)), height = y(below_ns) - top;
    below_ns += ns;
    if (height < kLeastVisibleHeight) return;
    chart.box({left, top}, {width, height}, colour,
              strf("{}: {} of {}{}", elide(name, kLongestStageName), format_duration(ns), format_duration(bar.total_ns),
                   which));
  };
  for (std::size_t i = 0; i < times.stages.size(); ++i)
    stack(times.stages[i], colours.colour(times.stages[i]), bar.stage_ns[i]);
  stack(kRest, Palette::kNeutral, rest_ns(bar));
  if (times.frames_per_bar > 1 && bar.longest_ns <= y.high)
    chart.line({left, y(bar.longest_ns)}, {left + width, y(bar.longest_ns)}, "rule");
}

// The legend lists only the stages that are tall enough to be seen.
void add_keys(const FrameTimes& times, const Scale& y, Palette& colours, Chart& chart) {
  constexpr double kWidth = kChartWidth / kKeysInRow;
  std::size_t count = 0;
  const auto add = [&](std::string_view name, std::string_view colour, const auto& time_of) {
    const auto shows = [&](const FrameTimes::Bar& bar) { return y(0) - y(time_of(bar)) >= kLeastVisibleHeight; };
    if (std::none_of(times.bars.begin(), times.bars.end(), shows)) return;
    const std::size_t row = count / kKeysInRow, column = count++ % kKeysInRow;
    chart.height = kBarsBottom + 44 + kKeyRowHeight * row;
    chart.key({kWidth * column, chart.height - 6}, colour, name, kWidth - 6);
  };
  for (std::size_t i = 0; i < times.stages.size(); ++i) {
    add(times.stages[i], colours.colour(times.stages[i]), [&](const FrameTimes::Bar& bar) { return bar.stage_ns[i]; });
  }
  add(kRest, Palette::kNeutral, rest_ns);
}

// Heaviest first, as for kernels, so that the main stage and the main kernel tend to look alike.
void choose_colours(const FrameTimes& times, Palette& colours) {
  std::multimap<double, std::string_view, std::greater<>> by_time;
  for (std::size_t i = 0; i < times.stages.size(); ++i) {
    const auto add = [&](double sum, const FrameTimes::Bar& bar) { return sum + bar.stage_ns[i]; };
    by_time.emplace(std::accumulate(times.bars.begin(), times.bars.end(), 0.0, add), times.stages[i]);
  }
  for (const auto& [ns, name] : by_time) colours.colour(name);
}

}  // namespace

Chart frames_chart(const FrameTimes& times, Palette& colours) {
  const auto clock = static_cast<std::size_t>(times.clock);
  Chart chart{
      std::array{"frames", "frames-gpu", "steps"}.at(clock),
      strf("{} per {}", std::array{"Host time", "GPU time", "Time"}.at(clock), elide(times.step, kLongestStageName)),
      times.frames_per_bar == 1
          ? strf("All {}, in order.", times.frames)
          : strf("Each bar is the mean of {} in a row, out of {}. A dash marks the longest of them.",
                 format_count(times.frames_per_bar), format_count(times.frames))};
  double longest_ns = 0;
  std::vector<double> totals_ns;
  for (const FrameTimes::Bar& bar : times.bars) {
    longest_ns = std::max(longest_ns, bar.longest_ns);
    totals_ns.push_back(bar.total_ns);
  }
  // A step that compiles takes a thousand times the others, and would flatten them.
  constexpr double kTallest = 5;
  if (const double most_ns = kTallest * median(totals_ns); times.clock == StageClock::kStep && longest_ns > most_ns) {
    chart.note += strf(" Tall bars are cut off; the longest step takes {}.", format_duration(longest_ns));
    longest_ns = most_ns;
  }
  const Scale x{0, static_cast<double>(times.frames), kBarsLeft, kChartWidth},
      y{0, 1.04 * longest_ns, kBarsBottom, kBarsTop};
  choose_colours(times, colours);
  add_axes(times, x, y, chart);
  add_keys(times, y, colours, chart);
  for (std::size_t i = 0; i < times.bars.size(); ++i) add_bar(times, i, x, y, colours, chart);
  return chart;
}

}  // namespace hotwarp::report
