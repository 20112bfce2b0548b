#include <filesystem>
#include <memory>

#include "capture/capture.hpp"
#include "cli/capturing.hpp"
#include "cli/commands.hpp"
#include "experiment/replay/advice.hpp"
#include "experiment/run/provenance.hpp"

namespace hotwarp::cli {
namespace {

struct ProfileArguments : CaptureArguments {
  std::vector<std::string> words;
  std::optional<double> timeout_s;
  std::optional<std::size_t> frames;
};

// What `compare` needs to tell whether two results are of the same work and the same kind of build.
void record_provenance(const experiment::Benchmark& benchmark, Environment& environment) {
  const std::filesystem::path folder = benchmark.process.working_folder;
  const std::string& program = benchmark.process.command.front();
  const experiment::BuildFacts build =
      experiment::find_build_facts(find_on_path(program).value_or(folder / program), benchmark.tree);
  Provenance& provenance = environment.provenance;
  provenance.workload = benchmark.workload;
  provenance.frames = benchmark.frames;
  provenance.build_type = build.type;
  provenance.build_flags = build.flags;
  provenance.commit = build.commit;
}

ExitStatus run_profile(ProfileArguments& arguments) {
  const experiment::Benchmark benchmark = experiment::choose_benchmark(arguments.words, {.frames = arguments.frames});
  arguments.capture.program = benchmark.process;
  arguments.capture.program.timeout_s = arguments.timeout_s;
  capture::CaptureOptions& options = arguments.capture;
  constexpr std::size_t kUsualSteps = 20;
  if (options.extent.keep_running && !options.extent.ends_early()) options.extent.steps = kUsualSteps;
  options.timeline_only |= options.extent.keep_running;  // A second copy would share the GPU with the first.
  if (options.tracer.empty() && !options.extent.is_whole_run()) options.tracer = "cupti";
  const capture::CounterSetup setup = capture::prepare_capture(options);
  const std::string name = std::filesystem::path(arguments.words.front()).filename();
  return capture_into_folder(arguments, name, [&](capture::Session& session) {
    record_provenance(benchmark, session.manifest().environment);
    std::optional<Error> failure = capture::capture_program(session, setup);
    if (!failure) experiment::try_advice(session);
    return failure;
  });
}

void add_counter_options(Command& command, capture::CaptureOptions& options) {
  command.flag("--timeline-only", options.timeline_only, "Collect no counters and no accesses, and record nothing");
  command.flag("--no-accesses", options.without_accesses, "Do not patch hot kernels to record what they touch");
  command.option("--like", "BASELINE", options.like, "Collect the same kernels and metrics as this earlier result");
  command
      .option("--set", "SET", options.metric_set,
              "One of ncu's sets, instead of what the diagnosis needs; default means basic")
      .one_of({"default", "basic", "detailed", "full", "roofline"});
  command.option("--skip", "N", options.skip, "Launches of each kernel and shape to skip as warm-up (default: 1)")
      .between(0, 1e15);
  command.option("--count", "N", options.count, "The most launches to collect counters for (default: 16)")
      .between(1, 1000);
  command.flag("--force-counters", options.force_counters, "Collect counters even if several ranks run at once");
  command.option("--ncu-path", "PATH", options.ncu_path, "Where ncu is (default: NCU_PATH, PATH, the usual folders)");
  command.option("--clock-control", "MODE", options.clock_control, "Have ncu lock the GPU's clocks (default: none)")
      .one_of({"none", "base", "boost"});
  command
      .option("--cache-control", "MODE", options.cache_control,
              "Have ncu flush the caches before each replay (default: all)")
      .one_of({"all", "none"});
}

}  // namespace

void add_profile_command(Command& root) {
  Command command = root.add_command("profile", "Run a program, and say where its time goes and what to change",
                                     "hotwarp profile -- ./solver\n"
                                     "hotwarp profile --steps 20 --output before -- python train.py\n"
                                     "hotwarp profile --steps 20 --like before --output after -- python train.py");
  const auto arguments = std::make_shared<ProfileArguments>();
  command.option("program", "WORD", arguments->words, "The program and its arguments, after --; or a benchmark's name")
      .required();
  add_capture_options(command, *arguments);
  command.flag("--keep-running", arguments->capture.extent.keep_running,
               "Leave the program running when the trace stops, rather than end it");
  command
      .option("--tracer", "TRACER", arguments->capture.tracer,
              "What traces the timeline (default: cupti, which is built in)")
      .one_of({"cupti", "nsys"});
  command.flag("--sanitize", arguments->capture.sanitize, "Also run compute-sanitizer; its errors lead the report");
  command
      .option("--timeout", "SECONDS", arguments->timeout_s, "End any run that takes longer, and keep what was captured")
      .between(0.001, 1e9);
  command
      .option("--pass-budget", "SECONDS", arguments->capture.pass_budget_s,
              "Drop a pass after the first once it has taken this long (default: by the first run)")
      .between(0.001, 1e9);
  command.flag("--in-place", arguments->capture.in_place,
               "Let further passes write to your files, as the first run does");
  command.flag("--no-results", arguments->capture.without_results,
               "Keep nothing of what it prints, writes and computes for `compare` to check");
  command.flag("--no-recording", arguments->capture.without_recording, "Record no launches for `replay`");
  command.option("--frames", "N", arguments->frames, "How many frames a benchmark runs").between(1, 1e9);
  add_counter_options(command, arguments->capture);
  command.on_run([arguments] { return run_profile(*arguments); });
}

}  // namespace hotwarp::cli
