#include "cli/report_folder.hpp"

#include <vector>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/console.hpp"
#include "cli/outcome.hpp"
#include "import/systems_file.hpp"
#include "report/analysis/analysis_json.hpp"
#include "report/analysis/analysis_report.hpp"
#include "report/analysis/trials_report.hpp"
#include "report/charts/charts.hpp"
#include "report/comparison/comparison.hpp"
#include "report/pages/pages.hpp"

namespace hotwarp::cli {

namespace {

void add_systems_chart(const Analysis& analysis, std::vector<report::Chart>& charts) {
  try {
    if (const auto path = import::find_systems_file(analysis.inputs))
      charts.push_back(report::systems_chart(import::read_systems(*path)));
  } catch (const Error& error) {
    print_message(strf("Note: the graph of systems is left out. {}", error.what()));
  }
}

std::vector<std::string> write_with_markdown(const store::ReportPlace& place, const std::string& stem,
                                             std::vector<store::ReportFile> files, const report::Document& document,
                                             const std::vector<report::Chart>& charts) {
  for (const report::Chart& chart : charts) files.push_back({chart.file_name(), chart.as_file()});
  const std::string markdown = report::render_markdown(document);
  files.push_back({stem + ".md", markdown + report::charts_markdown(charts)});
  std::vector<std::string> written = store::write_report(place, stem, files);
  add_markdown_to_outcome(markdown);
  return written;
}

}  // namespace

std::vector<std::string> write_analysis_folder(const Analysis& analysis, const store::ReportPlace& place) {
  std::vector<report::Chart> charts = report::all_charts(analysis);
  add_systems_chart(analysis, charts);
  return write_with_markdown(place, "report",
                             {{"report.json", report::analysis_json(analysis)},
                              {"kernels.csv", report::render_csv(report::kernel_data_table(analysis))},
                              {"report.html", report::render_html(analysis)}},
                             report::analysis_document(analysis, report::Detail::kFull), charts);
}

std::vector<std::string> write_trials_folder(const Trials& trials, const store::ReportPlace& place) {
  return write_with_markdown(place, "trials", {{"trials.html", report::render_html(trials)}},
                             report::trials_document(trials), report::all_charts(trials));
}

void write_comparison_folder(const Comparison& comparison, const store::ReportPlace& place) {
  write_with_markdown(
      place, "comparison",
      {{"comparison.json", report::comparison_json(comparison)}, {"comparison.html", report::render_html(comparison)}},
      report::comparison_document(comparison, report::Detail::kFull), report::all_charts(comparison));
}

void check_analysis_folder(const store::ReportPlace& place) {
  store::check_report_place(place, {"report.md", "report.json", "report.html", "kernels.csv"});
}

void check_comparison_folder(const store::ReportPlace& place) {
  store::check_report_place(place, {"comparison.md", "comparison.json", "comparison.html"});
}

}  // namespace hotwarp::cli
