// A bar for the program as it is and for each trial, in the order tried, so that a sweep reads as a curve.
#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "report/charts/charts.hpp"

namespace hotwarp::report {
namespace {

std::string_view outcome_colour(Trial::Outcome outcome) {
  switch (outcome) {
    case Trial::Outcome::kFaster:
      return Palette::kFaster;
    case Trial::Outcome::kSlower:
      return Palette::kSlower;
    case Trial::Outcome::kDifferentResults:
      return Palette::kDoubtful;
    default:
      return Palette::kNeutral;
  }
}

}  // namespace

std::vector<Chart> all_charts(const Trials& trials) {
  constexpr double kLabelWidth = 190;
  Scale x{0, trials.baseline_ns.value_or(0), kLabelWidth, kBarRowRight};
  for (const Trial& trial : trials.trials) x.high = std::max(x.high, trial.time_ns.value_or(0));
  if (trials.trials.empty() || x.high == 0) return {};

  Chart chart{"trials", trials.is_per_step ? "Time per step" : "Time per run",
              "Green is faster, red is slower, and orange changed the program's results."};
  chart.bar_row(trials.baseline_title(), x, 0, trials.baseline_ns, Palette::kNeutral,
                format_value(trials.baseline_ns, "ns"));
  for (const Trial& trial : trials.trials) {
    const std::string figure =
        trial.time_ns ? format_duration(*trial.time_ns) : replace_all(to_string(trial.outcome), "_", " ");
    chart.bar_row(trial.title, x, 0, trial.time_ns, outcome_colour(trial.outcome), figure);
  }
  return {chart};
}

}  // namespace hotwarp::report
