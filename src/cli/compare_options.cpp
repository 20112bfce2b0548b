#include "cli/compare_options.hpp"

#include <algorithm>

#include "base/pattern.hpp"
#include "base/system/console.hpp"
#include "report/brief.hpp"
#include "report/comparison/comparison.hpp"
#include "report/history.hpp"
#include "report/pages/pages.hpp"

namespace hotwarp::cli {

void add_result_options(Command& command, compare::ResultOptions& options) {
  command
      .option("--tolerance", "PCT", options.tolerance_pct, "How far a result may move (default: by its type and noise)")
      .between(0, 1e9);
  command.option("--ignore", "REGEX", options.ignored, "Printed lines and written files that are no results")
      .repeatable();
  command.flag("--allow-different-results", options.may_differ, "Judge the time even if the results differ");
}

void check_result_options(const compare::ResultOptions& options) {
  for (const std::string& expression : options.ignored) const Pattern well_formed(expression);
}

void add_gate_options(Command& command, compare::CompareOptions& options) {
  add_result_options(command, options.results);
  command
      .option("--gate", "PCT", options.gate_pct,
              "Exit 1 on a regression past this, and 3 if it is inconclusive or the results differ")
      .between(0, 1e6);
  command.option("--gate-kernel", "REGEX", options.gate_kernels, "Gate these kernels' time, not the whole run's")
      .repeatable();
  command.option("--gate-stage", "NAME", options.gate_stages, "Gate this stage's time").repeatable();
  command
      .option("--gate-metric", "NAME", options.gate_metrics,
              "Gate a printed figure or a counter; NAME:higher or NAME:lower says which is better")
      .repeatable();
}

std::string render_comparison(const Comparison& comparison, const ReportOptions& options) {
  if (options.format == "json") return report::comparison_json(comparison);
  if (report::is_history_format(options.format))
    return report::render_history(report::tracked_times("", comparison), options.format);
  if (options.format == "brief") return report::render_brief(comparison);
  if (options.format == "html") return report::render_html(comparison);
  if (options.format == "csv") {
    for (const RunComparison& run : comparison.candidates) {  // A table of figures has no place for these.
      print_message(report::verdict_line(run));
      for (const std::string& reason : run.reasons) print_message(reason);
    }
    return report::render_csv(report::comparison_data_table(comparison));
  }
  const auto detail = options.detail ? report::Detail::kFull : report::Detail::kOneScreen;
  return render_document(report::comparison_document(comparison, detail), options.format);
}

ExitStatus exit_status(const Comparison& comparison, const compare::CompareOptions& options) {
  const auto any = [&](Verdict verdict) {
    return std::any_of(comparison.candidates.begin(), comparison.candidates.end(),
                       [&](const RunComparison& run) { return run.verdict == verdict; });
  };
  if (comparison.is_gated && any(Verdict::kRegressed)) return ExitStatus::kRegression;
  if (comparison.is_gated && any(Verdict::kInconclusive)) return ExitStatus::kNotComparable;
  const bool is_excused = options.force && !comparison.is_gated;
  return any(Verdict::kNotComparable) && !is_excused ? ExitStatus::kNotComparable : ExitStatus::kDone;
}

}  // namespace hotwarp::cli
