#include "pipeline/analyze.hpp"

#include <memory>

#include "cli/analysis_options.hpp"
#include "cli/commands.hpp"
#include "cli/report_folder.hpp"

namespace hotwarp::cli {
namespace {

struct AnalyzeArguments {
  std::vector<std::string> paths;
  InputOptions input;
  pipeline::AnalyzeOptions analysis;
  ReportOptions report;
  std::string output;
};

ExitStatus run_analyze(AnalyzeArguments& arguments) {
  const store::ReportPlace place{arguments.output, arguments.paths};
  if (!arguments.output.empty()) check_analysis_folder(place);
  arguments.analysis.keep_view = arguments.report.format == "html" || !arguments.output.empty();
  const Analysis analysis =
      pipeline::analyze(arguments.paths, arguments.input.for_range(arguments.analysis.range), arguments.analysis);
  if (!arguments.output.empty()) write_analysis_folder(analysis, place);
  print_analysis(analysis, arguments.report);
  return ExitStatus::kDone;
}

}  // namespace

void add_analyze_command(Command& root) {
  Command command =
      root.add_command("analyze", "Say where the time goes and what to change, from the profiles of one run",
                       "hotwarp analyze trace.sqlite report.ncu-rep --range step\n"
                       "nsys stats trace.nsys-rep | hotwarp analyze -");
  const auto arguments = std::make_shared<AnalyzeArguments>();
  command.option("input", "PATH", arguments->paths, "Files or result folders; - is standard input").required();
  add_analyze_options(command, arguments->analysis);
  add_report_options(command, arguments->report);
  command.option("--output", "DIR", arguments->output, "Also write the report there, as Markdown, JSON, HTML and CSV");
  add_input_options(command, arguments->input);
  command.on_run([arguments] { return run_analyze(*arguments); });
}

}  // namespace hotwarp::cli
