#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/compare_options.hpp"
#include "cli/report_folder.hpp"
#include "compare/pairing/parity.hpp"
#include "import/load.hpp"
#include "model/kernels/kernel_name.hpp"
#include "pipeline/analyze.hpp"
#include "store/outputs_file.hpp"

namespace hotwarp::cli {
namespace {

namespace fs = std::filesystem;

struct CompareArguments {
  std::vector<std::string> paths, ranges, kernels;
  InputOptions input;
  compare::CompareOptions comparison;
  ReportOptions report;
  std::string output, step_at;
  bool whole_run = false;
};

// What is given once holds for every side.
std::string for_side(const std::vector<std::string>& values, std::size_t side) {
  return values.empty() ? "" : values[values.size() == 1 ? 0 : side];
}

pipeline::AnalyzeOptions analyze_options(const CompareArguments& arguments, std::size_t side) {
  return {.range = for_side(arguments.ranges, side),
          .step_at = arguments.step_at,
          .kernel = for_side(arguments.kernels, side),
          .keep_view = arguments.report.format == "html" || !arguments.output.empty(),
          .whole_run = arguments.whole_run};
}

// "trace.sqlite,report.ncu-rep" is two files of one run, unless a file has that very name.
std::vector<std::string> files_of(const std::string& side) {
  std::error_code ignored;
  if (fs::exists(side, ignored)) return {side};
  const auto parts = split(side, ',');
  return {parts.begin(), parts.end()};
}

// "gemm_1" means that kernel, and not gemm_10 as well.
void keep_named_kernel(const std::string& name, std::vector<KernelStats>& kernels) {
  const auto is_other = [&](const KernelStats& kernel) {
    return kernel.name != name && base_name(kernel.name) != name;
  };
  if (!std::all_of(kernels.begin(), kernels.end(), is_other)) std::erase_if(kernels, is_other);
}

std::vector<compare::Side> read_sides(const CompareArguments& arguments, std::size_t count) {
  for (const auto* values : {&arguments.paths, &arguments.ranges, &arguments.kernels}) {
    if (values->size() <= 1 || values->size() == count) continue;
    throw Error("the numbers of inputs, ranges and kernels do not fit", "Give each once, or once for every side.");
  }
  std::vector<compare::Side> sides;
  std::size_t piped = 0;
  for (std::size_t side = 0; side < count; ++side) {
    const std::string path = for_side(arguments.paths, side);
    if (path == "-" && ++piped > 1) throw Error("standard input can be only one side", "Save it to a file first.");
    const pipeline::AnalyzeOptions options = analyze_options(arguments, side);
    std::vector<std::string> label;
    if (arguments.paths.size() > 1) label.push_back(path);
    if (arguments.ranges.size() > 1) label.push_back(options.range);
    if (arguments.kernels.size() > 1) label.push_back(options.kernel);
    sides.push_back({join(label, " "),
                     pipeline::analyze(files_of(path), arguments.input.for_range(options.range), options),
                     store::read_outputs_in(path)});
    if (arguments.kernels.size() > 1) keep_named_kernel(options.kernel, sides.back().analysis.kernels);
  }
  return sides;
}

std::string run_label(const Analysis& run, std::size_t number) {
  std::string name = run.environment.provenance.run_title;
  if (name.empty() && !run.environment.program.empty()) name = fs::path(run.environment.program.front()).filename();
  return name.empty() ? strf("run {}", number) : strf("run {} ({})", number, elide(name, 60));
}

std::vector<compare::Side> read_paste(const CompareArguments& arguments) {
  const std::string& path = arguments.paths.front();
  const pipeline::AnalyzeOptions options = analyze_options(arguments, 0);
  std::vector<Profile> runs;
  if (!fs::is_directory(path)) runs = import::load_runs(path, arguments.input.for_range(options.range));
  if (runs.size() < 2) {
    throw Error(strf("{} holds only one run", path),
                "Name a candidate too, or two of its kernels or ranges: --kernel A --kernel B, --range A --range B.");
  }
  std::vector<compare::Side> sides;
  for (Profile& run : runs) {
    Analysis analysis = pipeline::analyze(std::move(run), options);
    sides.push_back({run_label(analysis, sides.size() + 1), std::move(analysis)});
  }
  return sides;
}

ExitStatus run_compare(CompareArguments& arguments) {
  store::ReportPlace place{arguments.output};
  for (const std::string& side : arguments.paths) {
    for (const std::string& file : files_of(side)) place.inputs.push_back(file);
  }
  if (!arguments.output.empty()) check_comparison_folder(place);
  const std::size_t count = std::max({arguments.paths.size(), arguments.ranges.size(), arguments.kernels.size()});
  compare::CompareOptions& options = arguments.comparison;
  options.is_sequence = count == 1;
  options.kernels_only = arguments.kernels.size() > 1;
  const Comparison comparison =
      compare::compare(count == 1 ? read_paste(arguments) : read_sides(arguments, count), options);
  show_progress("");
  if (!arguments.output.empty()) write_comparison_folder(comparison, place);
  print_result(render_comparison(comparison, arguments.report));
  return exit_status(comparison, options);
}

}  // namespace

void add_compare_command(Command& root) {
  Command command = root.add_command("compare", "Say whether a change worked and why, or gate CI on it",
                                     "hotwarp compare before after --gate 5\n"
                                     "hotwarp compare old.sqlite,old.ncu-rep new.sqlite,new.ncu-rep --range step\n"
                                     "hotwarp compare report.ncu-rep --kernel naive --kernel tiled\n"
                                     "hotwarp compare several_runs.txt");
  const auto arguments = std::make_shared<CompareArguments>();
  command.option("input", "PATH", arguments->paths, "The baseline, then the candidates; commas join one run's files")
      .required();
  add_step_option(command, arguments->step_at);
  command.option("--range", "NAME", arguments->ranges, "Keep this NVTX range; given for each side, compare ranges")
      .repeatable();
  command.option("--kernel", "REGEX", arguments->kernels, "Keep these kernels; given for each side, compare kernels")
      .repeatable();
  add_gate_options(command, arguments->comparison);
  std::vector<std::string> counts;
  counts.reserve(std::size(kStepCounts));
  for (const auto& [name, figure] : kStepCounts) counts.emplace_back(name);
  command
      .option("--gate-count", "COUNT", arguments->comparison.gate_counts,
              "Exit 1 if a step has more of these, by however little")
      .repeatable()
      .one_of(counts);
  command.flag("--whole-run", arguments->whole_run,
               "Compare the whole runs, warm-up included, and not a step with a step");
  command.flag("--force", arguments->comparison.force, "Show the numbers even of runs that are not comparable");
  add_report_options(command, arguments->report, {"github-benchmark", "bencher"});
  command.option("--output", "DIR", arguments->output, "Also write the report there, as Markdown, JSON and HTML");
  add_input_options(command, arguments->input);
  command.on_run([arguments] { return run_compare(*arguments); });
}

}  // namespace hotwarp::cli
