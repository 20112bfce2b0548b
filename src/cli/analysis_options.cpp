#include "cli/analysis_options.hpp"

#include "base/parallel.hpp"
#include "base/system/console.hpp"
#include "report/analysis/analysis_json.hpp"
#include "report/analysis/analysis_report.hpp"
#include "report/brief.hpp"
#include "report/pages/pages.hpp"

namespace hotwarp::cli {

auto InputOptions::for_range(const std::string& range) const -> import::ImportOptions {
  if (jobs) set_thread_limit(*jobs);
  return {range, decimal ? std::optional(*decimal == "comma" ? ',' : '.') : std::nullopt, run};
}

void add_input_options(Command& command, InputOptions& options) {
  command
      .option("--decimal", "MARK", options.decimal, "The decimal mark of text whose numbers could be read either way")
      .one_of({"point", "comma"});
  command.option("--run", "N", options.run, "Which run of a paste that holds several (default: the last)")
      .between(1, 1e6);
  command
      .option("--jobs", "N", options.jobs,
              "How many threads to use, and so traces to hold at once (default: all cores)")
      .between(1, 1024);
}

void add_step_option(Command& command, std::string& step_at) {
  command.option("--step-at", "PLACE", step_at, "Take the loop at FILE:LINE, or of this function or name, as the step");
}

void add_scope_options(Command& command, pipeline::AnalyzeOptions& options) {
  command.flag("--whole-run", options.whole_run, "Judge the whole run, warm-up included, and not its steady steps");
  command.option("--range", "NAME", options.range, "Analyse only what happens while this NVTX range is open");
  add_step_option(command, options.step_at);
  command
      .option("--min-share", "PCT", options.min_share_pct,
              "Set aside findings that save less than this share of the run (default: 5)")
      .between(0, 100);
}

void add_analyze_options(Command& command, pipeline::AnalyzeOptions& options) {
  add_scope_options(command, options);
  command.option("--kernel", "REGEX", options.kernel, "Keep the kernels whose name matches");
  command.option("--source", "DIR", options.source_folder, "Where to look for the kernels' source");
}

void add_report_options(Command& command, ReportOptions& options, const std::vector<std::string>& more_formats) {
  std::vector<std::string> formats{"text", "brief", "md", "json", "csv", "html"};
  formats.insert(formats.end(), more_formats.begin(), more_formats.end());
  command.option("--format", "FORMAT", options.format, "What to print (default: text); brief is for coding agents")
      .one_of(formats);
  command.flag("--detail", options.detail, "Print the whole text report rather than one screen");
}

std::string render_document(const report::Document& document, const std::string& format) {
  return format == "md" ? report::render_markdown(document) : report::render_text(document, stdout_style());
}

void print_notes(const Notices& notices) {
  for (const Notice& notice : notices) print_message("Note: " + notice.text);
}

void print_analysis(const Analysis& analysis, const ReportOptions& options) {
  if (options.format == "json") return print_result(report::analysis_json(analysis));
  if (options.format == "brief") return print_result(report::render_brief(analysis));
  if (options.format == "html") return print_result(report::render_html(analysis));
  if (options.format == "csv") {
    print_notes(analysis.notices);
    return print_result(report::render_csv(report::kernel_data_table(analysis)));
  }
  const auto detail = options.detail || options.format == "md" ? report::Detail::kFull : report::Detail::kOneScreen;
  print_result(render_document(report::analysis_document(analysis, detail), options.format));
}

}  // namespace hotwarp::cli
