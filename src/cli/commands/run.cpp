#include <algorithm>
#include <memory>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/console.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/compare_options.hpp"
#include "compare/gates.hpp"
#include "compare/printed_units.hpp"
#include "compare/statistics.hpp"
#include "experiment/run/result_files.hpp"
#include "experiment/run/selection.hpp"
#include "pipeline/analyze.hpp"
#include "report/analysis/benchmark_report.hpp"
#include "report/comparison/comparison.hpp"
#include "report/history.hpp"
#include "store/manifest.hpp"
#include "store/outputs_file.hpp"
#include "store/report_files.hpp"
#include "store/result_folder.hpp"

namespace hotwarp::cli {
namespace {

struct RunArguments {
  experiment::Selection selection;
  experiment::SamplingPlan plan;
  compare::CompareOptions comparison;
  ReportOptions report;
  std::string output;
  bool overwrite = false;
  bool no_stages = false;
};

struct Outcome {
  std::string text;
  ExitStatus status = ExitStatus::kDone;
  std::vector<report::TrackedTime> times = {};
};

// Sampling goes on until every figure that the verdict rests on is decided.
bool is_enough(const std::vector<experiment::Measurement>& sides, const compare::CompareOptions& options) {
  if (sides.size() == 1) return compare::is_precise(sides.front().wall_ns);
  const experiment::Measurement &baseline = sides.front(), &candidate = sides.back();
  if (options.gate_metrics.empty())
    return compare::is_decided(baseline.wall_ns, candidate.wall_ns, {options.threshold_pct(), options.is_gated()});
  return std::all_of(options.gate_metrics.begin(), options.gate_metrics.end(), [&](const std::string& text) {
    const compare::MetricGate gate(text);
    const auto before = baseline.printed.find(gate.name), after = candidate.printed.find(gate.name);
    if (before == baseline.printed.end() || after == candidate.printed.end()) return true;  // `compare` will say so.
    const auto converted = compare::values_in(before->second.unit, after->second);
    return !converted ||
           compare::is_decided(before->second.values, *converted,
                               {options.threshold_pct(), true, gate.higher_is_better(before->second.unit)});
  });
}

// One side's result folder, in the making. Reports are made from the saved files, so they say what `analyze` and
// `compare` will say of them.
struct SavedSide {
  SavedSide(std::string where, const experiment::Measurement& measurement)
      : folder(std::move(where)),
        manifest(experiment::write_measurement(folder, measurement)),
        side{measurement.benchmark.name, pipeline::analyze({folder}, {}, {}), store::read_outputs_in(folder)} {
    const report::Document document = report::benchmark_document(side.label, side.analysis, report::Detail::kFull);
    add_report("report", {{"report.md", report::render_markdown(document)}});
  }

  void add_report(std::string_view stem, const std::vector<store::ReportFile>& files) {
    for (const std::string& name : store::write_report({folder + "/report"}, stem, files)) list("report/" + name);
    store::write_manifest(folder, manifest);
  }

  void list(const std::string& path) {
    std::erase_if(manifest.files, [&](const store::ManifestFile& file) { return file.path == path; });
    manifest.files.push_back({path, store::ManifestFile::Role::kReport});
  }

  std::string folder;
  store::Manifest manifest;
  compare::Side side;
};

std::string report_alone(const compare::Side& side, const experiment::Measurement& measurement,
                         const ReportOptions& options) {
  if (options.format == "json") return experiment::benchmark_json(measurement);
  const auto detail = options.detail ? report::Detail::kFull : report::Detail::kOneScreen;
  return render_document(report::benchmark_document(side.label, side.analysis, detail), options.format);
}

compare::Side save_baseline(SavedSide& candidate, const experiment::Measurement& measurement) {
  SavedSide baseline(candidate.folder + "/baseline", measurement);
  for (const store::ManifestFile& file : baseline.manifest.files) candidate.list("baseline/" + file.path);
  candidate.list(strf("baseline/{}", store::kManifestName));
  if (baseline.side.label == candidate.side.label) baseline.side.label += " (baseline)";
  return std::move(baseline.side);
}

std::string wanted_folder(const RunArguments& arguments, const std::string& name, std::size_t jobs) {
  if (arguments.output.empty() || jobs == 1) return arguments.output;
  return strf("{}/{}", arguments.output, Pattern(R"([^\pL\d_+-]+)").replace_all(name, "_"));
}

Outcome run_job(const experiment::BenchmarkSides& job, const std::string& wanted, const RunArguments& arguments) {
  const std::vector<experiment::Measurement> measurements = experiment::measure(job, arguments.plan);
  const std::string folder = store::make_result_folder(wanted, job.back().name);
  const TemporaryFolder draft(folder);
  SavedSide saved(draft.path(), measurements.back());
  const auto keep = [&] {
    print_message("Results are in " + store::install_result(draft.path(), folder, arguments.overwrite, saved.manifest));
    for (const experiment::Measurement& measurement : measurements) experiment::write_metadata(measurement);
  };
  if (!measurements.back().environment.provenance.program_failure.empty()) {
    if (job.size() > 1) save_baseline(saved, measurements.front());
    throw Error("the measurement was cut short",
                strf("The runs so far are in {}.", store::install_result(draft.path(), folder, false, saved.manifest)),
                ExitStatus::kChildFailed);
  }
  if (job.size() == 1) {
    keep();
    return {report_alone(saved.side, measurements.back(), arguments.report), ExitStatus::kDone,
            report::tracked_times(job.back().name, saved.side.analysis)};
  }
  const std::vector<compare::Side> sides{save_baseline(saved, measurements.front()), std::move(saved.side)};
  const Comparison comparison = [&] {
    try {
      return compare::compare(sides, arguments.comparison);
    } catch (const Error&) {
      keep();  // A misspelt gate must not cost the measurements.
      throw;
    }
  }();
  saved.add_report("comparison", {{"comparison.md", render_comparison(comparison, {"md", true})},
                                  {"comparison.json", render_comparison(comparison, {"json", true})}});
  keep();
  return {render_comparison(comparison, arguments.report), exit_status(comparison, arguments.comparison),
          report::tracked_times(job.back().name, comparison)};
}

ExitStatus run_benchmarks_command(RunArguments& arguments) {
  const std::vector<experiment::BenchmarkSides> jobs = experiment::select_jobs(arguments.selection);
  if (!arguments.comparison.gate_kernels.empty()) {
    throw Error("`run` attaches no profiler, so it has no kernels to gate",
                "Use `hotwarp profile` on each side, and then `hotwarp compare`.");
  }
  check_result_options(arguments.comparison.results);
  arguments.plan.time_stages = !arguments.no_stages;
  arguments.plan.gated_stages = arguments.comparison.gate_stages;
  for (const std::string& gate : arguments.comparison.gate_metrics)
    arguments.plan.gated_metrics.insert(compare::MetricGate(gate).name);
  arguments.plan.threshold_pct = arguments.comparison.threshold_pct();
  arguments.plan.is_enough = [&](const auto& sides) { return is_enough(sides, arguments.comparison); };
  // Whatever can be refused is, before any time is spent.
  for (const experiment::BenchmarkSides& job : jobs) {
    if (job.size() == 1 && arguments.comparison.is_gated()) {
      throw Error(strf("a gate needs a baseline for {}", job.back().name),
                  "Add --against 'COMMAND' or --against-tree DIR.");
    }
    for (const experiment::Benchmark& side : job) experiment::check_metadata_output(side);
    store::check_result_folder(wanted_folder(arguments, job.back().name, jobs.size()), arguments.overwrite);
  }
  const bool is_json_list = arguments.report.format == "json" && jobs.size() > 1;
  const bool is_history = report::is_history_format(arguments.report.format);
  std::vector<std::string> documents;
  std::vector<report::TrackedTime> times;
  ExitStatus status = ExitStatus::kDone;
  for (const experiment::BenchmarkSides& job : jobs) {
    const Outcome outcome = run_job(job, wanted_folder(arguments, job.back().name, jobs.size()), arguments);
    if (status == ExitStatus::kDone || outcome.status == ExitStatus::kRegression) status = outcome.status;
    documents.push_back(outcome.text);
    times.insert(times.end(), outcome.times.begin(), outcome.times.end());
    if (!is_json_list && !is_history) print_result((documents.size() > 1 ? "\n" : "") + outcome.text);
  }
  if (is_json_list) print_result(strf("[{}]\n", join(documents, ",")));
  if (is_history) print_result(report::render_history(times, arguments.report.format));
  return status;
}

void add_selection_options(Command& command, experiment::Selection& selection) {
  command.option("benchmark", "NAME", selection.words, "Names from `hotwarp list`, or -- and a command").required();
  command.option("--frames", "N", selection.choice.frames, "What {frames} in the arguments stands for")
      .between(1, 1e15);
  command.flag("--quick", selection.choice.quick, "Use the manifest's quickFrames");
  command.option("--tree", "DIR", selection.choice.tree, "Run in this working tree");
  command.option("--against", "COMMAND", selection.against, "Interleave with this command or benchmark, and compare");
  command.option("--against-tree", "DIR", selection.against_tree, "Take the baseline from this working tree");
  command.flag("--alone", selection.alone, "Leave out the baseline that the manifest names");
  command.option("--input", "PATH", selection.inputs, "A file or folder that the program reads, to be hashed")
      .repeatable();
  command.option("--workload", "TEXT", selection.workload,
                 "Names the work done; runs that differ in it do not compare");
  command.option("--check", "COMMAND", selection.check, "Runs after each process, reads its output, and must succeed");
  command.option("--timeout", "SECONDS", selection.timeout_s, "Fail if a process takes longer").between(0.001, 1e9);
}

}  // namespace

void add_run_command(Command& root) {
  Command command = root.add_command("run", "Time benchmarks in fresh processes, with provenance",
                                     "hotwarp run simulation --frames 50\n"
                                     "hotwarp run --against './old 1024' --gate 5 -- ./new 1024\n"
                                     "hotwarp run simulation --against-tree ../main --gate 5 --gate-metric throughput");
  const auto arguments = std::make_shared<RunArguments>();
  experiment::SamplingPlan& plan = arguments->plan;
  add_selection_options(command, arguments->selection);
  command.option("--repeat", "N", plan.repeat, "Timed processes per side (default: until decided)").between(1, 1e6);
  command.option("--warmup", "N", plan.warm_up_runs, "Untimed processes first (default: 1)").between(0, 1e6);
  command.option("--budget", "SECONDS", plan.budget_s, "When to stop undecided (default: 60)").between(0, 1e9);
  command.flag("--in-place", plan.in_place, "Let every process write to your files, and not only the first");
  command.flag("--allow-debug", plan.allow_debug, "Measure a debug build");
  command.flag("--no-stages", arguments->no_stages, "Skip the process that times stages");
  add_gate_options(command, arguments->comparison);
  command.option("--output", "DIR", arguments->output, "The result folder (default: hotwarp-results/NAME-N)");
  command.flag("--overwrite", arguments->overwrite, "Replace an earlier result there");
  command.option("--format", "FORMAT", arguments->report.format, "What to print (default: text)")
      .one_of({"text", "brief", "md", "json", "github-benchmark", "bencher"});
  command.flag("--detail", arguments->report.detail, "Print the whole report rather than one screen");
  command.on_run([arguments] { return run_benchmarks_command(*arguments); });
}

}  // namespace hotwarp::cli
