#include <filesystem>
#include <memory>

#include "base/format.hpp"
#include "base/text.hpp"
#include "cli/capturing.hpp"
#include "cli/commands.hpp"
#include "cli/compare_options.hpp"
#include "cli/report_folder.hpp"
#include "experiment/run/benchmark.hpp"
#include "experiment/try/series.hpp"
#include "report/analysis/trials_report.hpp"
#include "report/pages/pages.hpp"
#include "store/trials_file.hpp"

namespace hotwarp::cli {
namespace {

struct TryArguments : CaptureArguments {
  experiment::TryOptions trying;
  std::vector<std::string> fixes, knobs;
  std::string check;
  bool to_end = false;
};

void answer_with_trials(capture::Session& session, const Analysis& analysis, const std::string& format) {
  if (!analysis.trials) return;  // The profile was cut short.
  const Trials& trials = *analysis.trials;
  for (const std::string& name : write_trials_folder(trials, {.folder = session.folder(), .may_leave_out = true}))
    session.add_file(name, store::ManifestFile::Role::kReport);
  print_result(format == "json"   ? store::to_trials_file(trials)
               : format == "html" ? report::render_html(trials)
                                  : render_document(report::trials_document(trials), format));
}

ExitStatus run_try(TryArguments& arguments) {
  constexpr std::size_t kUsualSteps = 20;
  constexpr double kLeastTimedS = 1.5;  // A short program ends by itself meanwhile, and so shows its results.
  experiment::TryOptions& trying = arguments.trying;
  trying.fixes = experiment::parse_fixes(arguments.fixes, !trying.build.empty());
  trying.knobs = experiment::parse_knobs(arguments.knobs, !trying.build.empty());
  check_result_options(trying.results);
  if (!arguments.check.empty()) trying.check = experiment::split_check(arguments.check);
  if (!std::filesystem::is_directory(trying.build_folder))
    throw Error(strf("{} is not a folder", shell_word(trying.build_folder)), "Give --build-folder one that exists.");

  capture::CaptureOptions& options = arguments.capture;
  experiment::baseline_variant(trying).apply_to_program(trying, options.program);
  experiment::check_files_are_safe(trying, options.in_place);
  options.is_trial = true;
  options.tracer = "cupti";
  options.extent.detaching = capture::Extent::Detaching::kIfGpuIdles;
  if (!options.extent.steps && !arguments.to_end && !options.analysis.whole_run && trying.check.empty())
    options.extent.steps = kUsualSteps, options.extent.least_s = kLeastTimedS;
  return capture_into_folder(
      arguments, std::filesystem::path(options.program.command.front()).filename(),
      [&](capture::Session& session) { return experiment::try_variants(session, trying); },
      [&](capture::Session& session, const Analysis& analysis) {
        answer_with_trials(session, analysis, arguments.report.format);
      });
}

}  // namespace

void add_try_command(Command& root) {
  Command command =
      root.add_command("try", "Measure what switches such as TF32 or fast math save, without editing the program",
                       "hotwarp try -- python train.py\n"
                       "hotwarp try --build 'make -B' -- ./solver\n"
                       "hotwarp try --set BLOCK=128,256,512 -- ./solver --block {BLOCK}");
  const auto arguments = std::make_shared<TryArguments>();
  experiment::TryOptions& trying = arguments->trying;
  capture::CaptureOptions& capturing = arguments->capture;
  std::vector<std::string> names;
  for (const diagnose::Switch& one : diagnose::switches()) names.emplace_back(one.name);
  command.option("program", "WORD", trying.program, "The program and its arguments, after --").required();
  command.option("--fix", "NAME", arguments->fixes, "Try these, rather than all that apply: " + join(names, ", "))
      .repeatable();
  command
      .option("--set", "NAME=A,B", arguments->knobs,
              "Try values of {NAME} in a command, or else of a macro and a variable")
      .repeatable();
  command.option("--build", "COMMAND", trying.build, "Rebuilds all of the program's CUDA code, such as 'make -B'");
  command.option("--build-folder", "DIR", trying.build_folder,
                 "With --in-place, the folder that the build writes to (default: .)");
  command.flag("--in-place", capturing.in_place, "Let every run and build write to your files");
  command.option("--budget", "SECONDS", trying.budget_s, "Roughly the total time to spend (default: 300)")
      .between(0, 1e9);
  command.option("--check", "COMMAND", arguments->check,
                 "Reads each whole run's output, and must succeed if it is right");
  add_result_options(command, trying.results);
  command.option("--steps", "N", capturing.extent.steps, "Stop each run after N steady steps (default: 20, and 1.5 s)")
      .between(2, 1e9);
  command.flag("--to-end", arguments->to_end, "Let each run finish");
  command.option("--timeout", "SECONDS", capturing.program.timeout_s, "End any run that takes longer")
      .between(0.001, 1e9);
  command.flag("--timeline-only", capturing.timeline_only, "Collect no counters and no accesses in the first profile");
  add_scope_options(command, capturing.analysis);
  command.option("--output", "DIR", arguments->output, "The result folder (default: a new one in hotwarp-results)");
  command.flag("--overwrite", arguments->overwrite, "Replace an earlier result in that folder");
  command.option("--format", "FORMAT", arguments->report.format, "What to print (default: text)")
      .one_of({"text", "brief", "md", "json", "html"});
  command.on_run([arguments] { return run_try(*arguments); });
}

}  // namespace hotwarp::cli
