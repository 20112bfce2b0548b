// A bar for the program as it is and for each trial, in the order tried, so that a sweep reads as a curve.
#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "report/charts/charts.hpp"

namespace hotwarp::report {

std::vector<Chart> all_charts(const Trials& trials) {
  constexpr double kLeftEdge = 190, kRowHeight = 25, kBar = 17;
  Scale x{0, trials.baseline_ns.value_or(0), kLeftEdge, kChartWidth - 70};
  for (const Trial& trial : trials.trials) x.high = std::max(x.high, trial.time_ns.value_or(0));
  if (trials.trials.empty() || x.high == 0) return {};

  Chart chart{"trials", trials.is_per_step ? "Time of a step" : "Time of a run",
              "Green is faster, red is slower, and orange changes the results."};
  const auto add_row = [&](std::string_view label, std::optional<double> ns, Trial::Outcome outcome) {
    const std::string_view colour = outcome == Trial::Outcome::kFaster             ? Palette::kFaster
                                    : outcome == Trial::Outcome::kSlower           ? Palette::kSlower
                                    : outcome == Trial::Outcome::kDifferentResults ? Palette::kDoubtful
                                                                                   : Palette::kNeutral;
    const double y = chart.height + (kRowHeight - kBar) / 2;
    const std::string figure = ns ? format_duration(*ns) : replace_all(to_string(outcome), "_", " ");
    chart.text({0, y + 13}, label, "", kLeftEdge - 6);
    if (ns) chart.box({x(0), y}, {std::max(1.5, x(*ns) - x(0)), kBar}, colour, strf("{}: {}", label, figure));
    chart.text({kChartWidth, y + 13}, figure, "end");
    chart.height += kRowHeight;
  };
  add_row(trials.baseline_title(), trials.baseline_ns, Trial::Outcome::kNoChange);
  for (const Trial& trial : trials.trials) add_row(trial.title, trial.time_ns, trial.outcome);
  return {chart};
}

}  // namespace hotwarp::report
