#include "capture/capture.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/secrets.hpp"
#include "base/system/console.hpp"
#include "base/system/signals.hpp"
#include "base/text.hpp"
#include "capture/sanitizer_pass.hpp"
#include "capture/timeline/memory_pass.hpp"
#include "capture/timeline/timeline_pass.hpp"
#include "nvidia/gpu_access.hpp"
#include "nvidia/nvidia_tools.hpp"

namespace hotwarp::capture {
namespace {

std::string our_command_line() {
  std::ifstream file("/proc/self/cmdline");
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  std::error_code ignored;
  return strf("cd {} && {}", shell_word(std::filesystem::current_path(ignored).string()), suggested_command(words));
}

void announce_runs(const Session& session) {
  const CaptureOptions& options = session.options();
  const bool may_run_again = options.extent.is_whole_run() || options.sanitize || !options.timeline_only;
  const char* runs = !may_run_again     ? "runs once."
                     : options.in_place ? "may run more than once, and each run writes its files."
                     : session.isolation() == experiment::Isolation::kNone
                         ? "runs once."
                         : "runs once for real. Further passes run it in a private view, and leave your files alone.";
  print_message(strf("{} {} Results go to {}.", shell_word(options.program.command.front()), runs, session.folder()));
}

// Two runs differ by more than our tracer costs, so an untraced one is only worth a moment's wait. But if the tracer
// cannot detach, there is no other way to learn its cost.
bool is_worth_a_plain_run(const Session& session, const TracedRun& traced) {
  constexpr Nanos kAMomentNs = 2'000'000'000;
  const std::optional<OwnTracing>& tracing = traced.profile.timelines.front().own_tracing;
  return session.options().extent.is_whole_run() &&
         (!tracing || !tracing->can_detach || traced.result.wall_ns < kAMomentNs);
}

Error explain_failure(const Session& session, const TracedRun& traced, const nvidia::MachineStatus& machine) {
  const CaptureOptions& options = session.options();
  const std::string program = shell_word(options.program.command.front());
  const auto failure = [](const std::string& cause, const std::string& remedy) {
    return Error(cause, remedy, ExitStatus::kChildFailed);
  };
  const std::string hint = options.is_trial ? experiment::in_place_hint(session.isolation()) : "";
  const std::string ending = strf("{} {}", program, traced.result.describe());
  if (ran_out_of_memory(traced.result)) {
    return failure(
        strf("{} ran out of GPU memory{}", program, last_words(traced.result)),
        "See with `nvidia-smi` whether other processes hold some of it. If not, make the problem or its batch "
        "smaller.");
  }
  if (!traced.profile.timelines.empty()) {
    return failure(ending + last_words(traced.result),
                   strf("{}The trace up to the failure is kept: hotwarp analyze {}",
                        options.sanitize ? "" : strf("Add --sanitize to look for bad memory accesses.{} ", hint),
                        shell_word(session.folder())));
  }
  if (session.was_cut_short()) return failure(ending + " before any work on the GPU", "Let it run for longer.");
  const std::string outcome = traced.result.succeeded() ? program + " launched nothing on the GPU" : ending;
  if (const auto obstacle = nvidia::find_gpu_obstacle(machine)) {
    return {strf("{}; {}", outcome, obstacle->cause), obstacle->remedy, ExitStatus::kChildFailed, our_command_line()};
  }
  if (!traced.result.succeeded())
    return failure(ending + last_words(traced.result), "Fix that, and profile it again." + hint);
  if (!traced.problem.empty()) return failure(program + " could not be traced", traced.problem);
  if (traced.lost_launches > 0) {
    return failure(
        strf("{} made {}, but no work on the GPU was recorded", program, format_plural(traced.lost_launches, "launch")),
        "A kernel that faults takes its records with it, and a program that checks no errors runs on. Add --sanitize "
        "to look for bad memory accesses.");
  }
  if (traced.result.had_enough() || options.extent.delay_s > 0)
    return failure(strf("{} launched nothing on the GPU while it was traced", program),
                   "Choose another --delay, or a longer --duration.");
  return failure(outcome, traced.started_cuda
                              ? "It started CUDA, but ran no kernel and no copy (between cudaProfilerStart and "
                                "cudaProfilerStop, if it calls them: then put the work between them, or remove them)."
                              : "It never started CUDA. If a launcher or a container starts the real program, run "
                                "hotwarp inside that, or pass on the variables named in docs/profiling.md.");
}

// The trace knows which devices were used. nvidia-smi adds their state, just after the work.
void record_environment(Session& session, const TracedRun& traced, const nvidia::MachineStatus& machine) {
  Environment& environment = session.manifest().environment;
  environment.devices = traced.profile.environment.devices;
  Environment around = nvidia::to_environment(machine);
  // CUDA and nvidia-smi number the devices differently, so they are matched by name.
  for (Device& device : environment.devices) {
    const auto same = std::ranges::find(machine.gpus, device.name, &nvidia::GpuStatus::name);
    if (same == machine.gpus.end()) continue;
    device.pcie_generation = same->pcie_generation;
    device.pcie_lanes = same->pcie_lanes;
  }
  if (!environment.devices.empty()) around.devices.clear();
  environment.absorb(around);
  if (!traced.result.succeeded()) environment.provenance.program_failure = traced.result.describe();
  environment.tools["hotwarp"] = HOTWARP_VERSION;
  for (const Notice& notice : nvidia::timing_notices(machine)) session.warn(notice.kind, notice.text);
  session.save();
}

}  // namespace

CounterSetup prepare_capture(const CaptureOptions& options) {
  const Pattern well_formed(options.analysis.kernel);  // Throws if it is not.
  if (options.tracer == "nsys" && !options.extent.is_whole_run())
    throw Error("--steps, --delay, --duration and --keep-running need hotwarp's own tracer",
                "Leave out --tracer nsys.");
  if (options.sanitize && options.extent.ends_early() && !options.records())
    throw Error("--sanitize runs the program to its end, unless it has recorded launches to check",
                "Leave out --steps and --duration; or --no-recording, --timeline-only and --keep-running.");
  const std::string& program = options.program.command.front();
  const std::filesystem::path place = contains(program, "/") ? options.program.working_folder : "";
  if (!find_on_path(options.build && contains(program, "/") ? options.build->locate(place / program)
                                                            : (place / program).string())) {
    const bool is_here = !contains(program, "/") && find_on_path("./" + program);
    throw Error(strf("{} is not a program that can be run", shell_word(program)),
                is_here ? strf("Write {}.", shell_word("./" + program)) : "Check its path and that it is executable.",
                ExitStatus::kChildFailed);
  }
  if (options.sanitize && !nvidia::find_sanitizer()) {
    throw Error("compute-sanitizer was not found",
                "Install the CUDA toolkit or set CUDA_HOME; or leave out --sanitize.", ExitStatus::kChildFailed);
  }
  return set_up_counters(options);
}

std::optional<Error> capture_program(Session& session, const CounterSetup& setup) {
  const CaptureOptions& options = session.options();
  const InterruptHold hold;  // An interrupt between two runs then cuts the next one short.
  if (!options.is_trial) announce_runs(session);
  Recorder recorder(session);
  TracedRun traced = trace_program(session, options.records() ? &recorder : nullptr);
  const bool goes_on = traced.result.ending == ProcessResult::Ending::kLeftRunning;
  const nvidia::MachineStatus machine = nvidia::query_machine(goes_on ? traced.profile.timelines.size() : 0);
  record_environment(session, traced, machine);
  if (goes_on)
    print_message(strf("The program keeps running as process {}. Its output goes to {} in the result folder.",
                       traced.result.code, kLastingLog));

  const bool has_work = !traced.profile.timelines.empty();
  const bool has_failed = !traced.result.succeeded() && !session.was_cut_short();
  if (!has_work || has_failed) {
    const Error failure = explain_failure(session, traced, machine);
    session.warn(NoticeKind::kProgramFailed, strf("{}.", split(failure.what(), '\n').front()));
    if (has_work && has_failed && !options.is_trial && trace_memory(session, traced))
      return Error(strf("{} ran out of GPU memory", shell_word(options.program.command.front())),
                   "The report says what held it, and what to change.", ExitStatus::kChildFailed);
    const bool may_explain =
        options.sanitize && (has_failed || traced.lost_launches > 0) && (has_work || traced.started_cuda);
    if (may_explain && sanitize(session, traced)) return failure;
    throw Error(failure);
  }
  if (!session.was_cut_short() && is_worth_a_plain_run(session, traced)) time_plain_run(session, traced);
  recorder.finish(traced);
  if (!session.was_cut_short() && options.sanitize) sanitize(session, traced);
  if (!session.was_cut_short() && !options.timeline_only) collect_counters(session, setup, traced);
  if (!take_interrupts() && !session.was_cut_short()) return std::nullopt;
  return Error("the capture was cut short", strf("What was captured so far is in {}.", session.folder()),
               ExitStatus::kChildFailed);
}

void capture_job(Session& session, bool has_counters) {
  const InterruptHold hold;
  print_message(strf("Tracing {}. Results go to {}.",
                     shell_command(command_without_secrets(session.options().program.command)), session.folder()));
  Recorder recorder(session);
  TracedRun traced = trace_job(session, session.options().records() ? &recorder : nullptr);
  record_environment(session, traced, nvidia::query_machine(traced.profile.timelines.size()));
  if (!traced.profile.timelines.empty()) {
    recorder.finish(traced);
    if (has_counters) collect_counters(session, set_up_counters(session.options()), traced);
    return;
  }
  if (!traced.problem.empty()) throw Error("the job could not be traced", traced.problem, ExitStatus::kChildFailed);
  throw traced.started_cuda
      ? Error("the job launched nothing on the GPU while it was traced",
              "Attach while the job is busy, or give a longer --duration.", ExitStatus::kChildFailed)
      : Error("no process of the job answered",
              "The job has ended, or has not started CUDA yet. If it runs on another node, both nodes must share "
              "the folder HOTWARP_JOBS.",
              ExitStatus::kChildFailed);
}

}  // namespace hotwarp::capture
