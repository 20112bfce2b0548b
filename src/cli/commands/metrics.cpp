#include <memory>

#include "base/system/console.hpp"
#include "cli/analysis_options.hpp"
#include "cli/commands.hpp"
#include "import/load.hpp"
#include "measure/views/metric_table.hpp"
#include "pipeline/run_files.hpp"
#include "report/exports/metric_report.hpp"

namespace hotwarp::cli {
namespace {

struct MetricsArguments {
  std::vector<std::string> paths;
  measure::MetricQuery query;
  std::string per = "launch";
  std::string format = "text";
  bool list = false;
  InputOptions input;
};

std::string render(const MetricTable& table, const MetricsArguments& arguments) {
  if (arguments.format == "json") return report::metric_json(table);
  if (arguments.format == "csv")
    return report::render_csv(arguments.list ? report::metric_name_table(table) : report::metric_data_table(table));
  TextStyle style = stdout_style();
  const report::Document document =
      arguments.list ? report::Document(report::metric_name_table(table)) : report::metric_document(table, style.width);
  style.keeps_names = true;  // A metric's name is of no use once it is cut.
  return arguments.format == "md" ? report::render_markdown(document) : report::render_text(document, style);
}

ExitStatus run_metrics(MetricsArguments& arguments) {
  arguments.query.per_kernel = arguments.per == "kernel" || arguments.list;
  const Profile profile = pipeline::load_profile(arguments.paths, arguments.input.for_range(arguments.query.range));
  MetricTable table = measure::tabulate_metrics(profile, arguments.query);
  if (arguments.list) table.rows.clear();
  print_result(render(table, arguments));
  if (arguments.format != "json") print_notes(table.notices);
  return ExitStatus::kDone;
}

}  // namespace

void add_metrics_command(Command& root) {
  Command command =
      root.add_command("metrics", "Export any counters, for each launch or each kernel, in base units",
                       "hotwarp metrics report.ncu-rep --metric gpu__time_duration.sum lts__t_sector_hit_rate.pct\n"
                       "hotwarp metrics report.ncu-rep --metric regex:stalled --per kernel --format csv\n"
                       "hotwarp metrics report.ncu-rep --list");
  const auto arguments = std::make_shared<MetricsArguments>();
  command.option("input", "PATH", arguments->paths, "Files or result folders; - is standard input").required();
  command.option("--metric", "NAME", arguments->query.metrics, "Names, labels or regex:EXPRESSION (default: all)");
  command.option("--per", "ROW", arguments->per, "A row for each launch (default), or each kernel and shape")
      .one_of({"launch", "kernel"});
  command.option("--kernel", "REGEX", arguments->query.kernel, "Keep the kernels whose name matches");
  command.option("--range", "NAME", arguments->query.range, "Keep the launches inside this NVTX range");
  command.flag("--list", arguments->list, "Print only the metrics' names and units");
  command.option("--format", "FORMAT", arguments->format, "What to print (default: text)")
      .one_of({"text", "md", "json", "csv"});
  add_input_options(command, arguments->input);
  command.on_run([arguments] { return run_metrics(*arguments); });
}

}  // namespace hotwarp::cli
