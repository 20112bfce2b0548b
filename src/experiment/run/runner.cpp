#include "experiment/run/runner.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/secrets.hpp"
#include "base/system/console.hpp"
#include "base/system/files.hpp"
#include "base/system/signals.hpp"
#include "base/text.hpp"
#include "capture/tracer/opening_lines.hpp"
#include "compare/printed_units.hpp"
#include "compare/results/results.hpp"
#include "compare/stage_gate.hpp"
#include "compare/statistics.hpp"
#include "experiment/output_recorder.hpp"
#include "experiment/rehearsals.hpp"
#include "experiment/rounds.hpp"
#include "experiment/run/printed_metrics.hpp"
#include "nvidia/gpu_status.hpp"

namespace hotwarp::experiment {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kSecondsBetweenLooks = 5;  // nvidia-smi takes tenths of a second.

struct CutShort {};

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

std::string last_lines(std::string_view output) {
  const auto lines = split(trim(output), '\n');
  std::vector<std::string> kept;
  for (std::size_t index = lines.size() - std::min<std::size_t>(lines.size(), 10); index < lines.size(); ++index) {
    kept.push_back("  " + elide(without_secrets(lines[index]), 300));
  }
  return trim(output).empty() ? "It printed nothing." : "Its last output:\n" + join(kept, "\n");
}

ProcessResult run_or_fail(const ProcessSpec& process, const PrivateView& view, std::string_view role,
                          std::string_view when, bool has_kept_a_round) {
  ProcessResult result = run_process(view.enclose(process));
  if (result.succeeded()) return result;
  if (result.ending == ProcessResult::Ending::kInterrupted && has_kept_a_round) throw CutShort();
  throw Error(strf("{}`{}` {} in {}", role, shell_command(process.command), result.describe(), when),
              std::string(trim(strf("{}\n{}", last_lines(result.output), trim(in_place_hint(view.isolation()))))),
              ExitStatus::kChildFailed);
}

// Nothing if the stage did not run.
std::optional<double> mean_frame_ns(const std::string& name, const StageTimers& timers) {
  double total_ns = 0;
  for (const StageTimers::Stage& stage : timers.stages) {
    if (compare::names_stage(name, stage.path))
      total_ns = std::accumulate(stage.frame_ns.begin(), stage.frame_ns.end(), total_ns);
  }
  return total_ns > 0 ? std::optional(total_ns / static_cast<double>(timers.frames)) : std::nullopt;
}

bool are_stages_decided(const std::vector<Measurement>& sides, const SamplingPlan& plan) {
  return std::all_of(plan.gated_stages.begin(), plan.gated_stages.end(), [&](const std::string& name) {
    const std::string metric = compare::stage_metric_name(name);
    const auto &before = sides.front().printed, &after = sides.back().printed;
    return !before.contains(metric) || !after.contains(metric) ||
           compare::is_decided(before.at(metric).values, after.at(metric).values, {plan.threshold_pct, true});
  });
}

// Runs one benchmark's processes and keeps what they tell.
class Runner {
 public:
  Runner(Measurement& measurement, Isolation isolation) : measurement_(&measurement), isolation_(isolation) {}

  // With timers off, the timer header only creates its file, which shows that the program has some.
  ProcessResult run(std::string_view timer_mode, std::string_view when) {
    const Benchmark& benchmark = measurement_->benchmark;
    const bool is_first = measurement_->outputs.runs.empty(), has_kept_a_round = !measurement_->wall_ns.empty();
    const PrivateView view(is_first ? Isolation::kNone : isolation_, benchmark.process.working_folder,
                           {scratch_.path()});
    show_progress(strf("{}: {}", benchmark.name, when));
    ProcessSpec process = benchmark.process;
    process.environment["HOTWARP_TIMER_OUTPUT"] = events_path();
    process.environment["HOTWARP_TIMER_MODE"] = timer_mode;
    std::ofstream output(output_path(), std::ios::binary);
    process.on_output = [&](std::string_view piece) { output << piece; };
    OutputRecorder recorder(process);
    std::optional<Hook> hook;
    if (is_first) hook.emplace(std::filesystem::absolute(scratch_.path())).observe(process);
    ProcessResult result = run_or_fail(process, view, "", when, has_kept_a_round);
    if (timer_mode == "off") compare::keep_run(recorder.finish(result, view), measurement_->outputs);
    if (auto steps = hook ? hook->first_steps() : std::nullopt)
      measurement_->outputs.first_steps.push_back(*std::move(steps));
    output.close();
    if (!output) {
      throw Error(strf("cannot keep the output of {} in {}", benchmark.name, scratch_.path()),
                  "Set TMPDIR to a folder with enough free space, or have the program print less.");
    }
    if (!benchmark.check.empty()) {
      ProcessSpec check = benchmark.process;
      check.command = benchmark.check;
      check.input_file = output_path();
      run_or_fail(check, view, strf("the output of {} is wrong: the check ", benchmark.name), when, has_kept_a_round);
    }
    return result;
  }

  void sample(std::size_t round) { last_ns_ = static_cast<double>(run("off", strf("run {}", round + 1)).wall_ns); }

  void keep_sample(const std::set<std::string>& gated) const {
    measurement_->wall_ns.push_back(last_ns_);
    auto printed = find_printed_metrics(output_path(), gated);
    if (measurement_->wall_ns.size() == 1) return measurement_->printed.swap(printed);
    std::erase_if(measurement_->printed, [&](const auto& known) {
      return !printed.contains(known.first) || !compare::values_in(known.second.unit, printed[known.first]);
    });
    for (auto& [name, metric] : measurement_->printed)
      metric.values.push_back(compare::values_in(metric.unit, printed[name])->front());
  }

  void time_stages(std::size_t round, const std::vector<std::string>& gated) {
    const bool has_timers = std::filesystem::remove(events_path());
    if (!has_timers) return;
    run("sync", strf("stage-timing run {}", round + 1));
    import::ByteSource events = import::ByteSource::open(events_path());
    const Profile profile = import::to_profile(measurement_->timers.emplace(import::read_timer_events(events)));
    for (const std::string& name : gated) {
      const std::optional<double> frame_ns = profile.timers ? mean_frame_ns(name, *profile.timers) : std::nullopt;
      if (!frame_ns) continue;
      PrintedMetric& metric = measurement_->printed[compare::stage_metric_name(name)];
      metric.unit = "ns";
      metric.values.push_back(*frame_ns);
    }
  }

 private:
  std::string events_path() const { return std::filesystem::absolute(scratch_.path()) / "events"; }
  std::string output_path() const { return std::filesystem::absolute(scratch_.path()) / "output"; }

  Measurement* measurement_;
  Isolation isolation_;  // Of all its processes but the first.
  double last_ns_ = 0;
  TemporaryFolder scratch_;
};

// Looks at the GPU between processes, and remembers the worst that it saw.
class MachineWatch {
 public:
  void look() {
    const nvidia::MachineStatus now = nvidia::query_machine();
    looked_ = Clock::now();
    if (worst_.gpus.size() != now.gpus.size() || now.gpus.empty()) {
      if (worst_.gpus.empty()) worst_ = now;
      return;
    }
    for (std::size_t index = 0; index < now.gpus.size(); ++index) {
      nvidia::GpuStatus& gpu = worst_.gpus[index];
      gpu.processes = std::max(gpu.processes, now.gpus[index].processes);
      if (gpu.throttling.empty()) gpu.throttling = now.gpus[index].throttling;
    }
  }

  void look_if_due() {
    if (seconds_since(looked_) > kSecondsBetweenLooks) look();
  }

  const nvidia::MachineStatus& worst() const { return worst_; }

 private:
  nvidia::MachineStatus worst_;
  Clock::time_point looked_;
};

// To repeat a program is all that `run` is asked for, and gates run in containers, so it never refuses. A copy of the
// folder would fail the many benchmarks that write elsewhere.
Isolation choose_isolation(const SamplingPlan& plan) {
  if (plan.in_place) return Isolation::kNone;
  if (offered_isolation().best == Isolation::kOverlay) return Isolation::kOverlay;
  print_message(strf("Note: every run writes the program's files, since {}.", offered_isolation().obstacle));
  return Isolation::kNone;
}

Measurement prepare(const Benchmark& benchmark, const SamplingPlan& plan) {
  show_progress(strf("{}: hashing its files", benchmark.name));
  Measurement measurement{.benchmark = benchmark, .before = take_snapshot(benchmark)};
  for (const FileHash& input : measurement.before.inputs) {
    if (input.sha256.empty()) throw Error(strf("cannot read the input {}", input.path), "Check its path.");
  }
  const std::string& executable = measurement.before.runtime.front().path;
  measurement.build = find_build_facts(executable, benchmark.tree);
  if (measurement.build.is_debug()) {
    const std::string cause = strf("{} is a debug build ({})", executable, measurement.build.evidence);
    if (!plan.allow_debug) throw Error(cause, "Build it with optimisation, or add --allow-debug to measure it anyway.");
    measurement.notices.push_back(
        {NoticeKind::kDisturbed, cause + ", so its times say little about an optimised one."});
  }
  return measurement;
}

void record_provenance(const SamplingPlan& plan, Measurement& measurement) {
  Provenance& provenance = measurement.environment.provenance;
  const std::vector<std::string> changed = changed_files(measurement.before, measurement.after);
  if (!changed.empty()) {
    measurement.notices.push_back(
        {NoticeKind::kDisturbed, strf("{} changed during the measurement, so the runs may not have done the same work.",
                                      elide(join(changed, ", "), 400))});
  }
  provenance.is_controlled = changed.empty();
  provenance.runtime_sha256 = combined_hash(measurement.before.runtime);
  provenance.inputs_sha256 = combined_hash(measurement.before.inputs);
  provenance.build_type = measurement.build.type;
  provenance.build_flags = measurement.build.flags;
  provenance.commit = measurement.build.commit;
  provenance.is_dirty = measurement.build.dirty;
  provenance.workload = measurement.benchmark.workload;
  provenance.frames = measurement.benchmark.frames;
  provenance.warm_up_runs = plan.warm_up_runs;
  if (!measurement.benchmark.check.empty()) provenance.check = "passed";
  measurement.environment.program = measurement.benchmark.process.command;
}

void take_samples(const SamplingPlan& plan, std::deque<Runner>& runners, const std::vector<Measurement>& measurements,
                  MachineWatch& machine) {
  for (std::size_t round = 0; round < plan.warm_up_runs; ++round) {
    for (Runner& runner : runners) runner.run("off", strf("warm-up run {}", round + 1));
  }
  Rounds rounds{runners.size(), plan.repeat, plan.budget_s};
  rounds.run = [&](std::size_t side, std::size_t round) { runners[side].sample(round); };
  rounds.keep = [&](std::size_t) {
    for (const Runner& runner : runners) runner.keep_sample(plan.gated_metrics);
    machine.look_if_due();
  };
  rounds.is_decided = [&](std::size_t) { return plan.is_enough(measurements); };
  run_rounds(rounds);
  if (!plan.time_stages && plan.gated_stages.empty()) return;
  if (plan.gated_stages.empty()) rounds.repeat = 1;
  rounds.run = [&](std::size_t side, std::size_t round) { runners[side].time_stages(round, plan.gated_stages); };
  rounds.keep = [&](std::size_t) { machine.look_if_due(); };
  rounds.is_decided = [&](std::size_t) { return are_stages_decided(measurements, plan); };
  run_rounds(rounds);
}

// More runs, for the judge of results alone. Each does less than a timed one, but may compile from nothing.
void gather_evidence(Measurement& baseline, Measurement& candidate, bool has_gpu) {
  constexpr double kCompilingS = 600;
  if (!candidate.benchmark.check.empty()) return;
  const auto program_of = [](const Measurement& one) {
    ProcessSpec program = one.benchmark.process;
    program.timeout_s = program.timeout_s.value_or(kCompilingS + one.wall_ns.front() / 1e9);
    return program;
  };
  if (!baseline.outputs.first_steps.empty() && !candidate.outputs.first_steps.empty()) {
    rehearse({.program = program_of(baseline), .outputs = baseline.outputs},
             {.program = program_of(candidate), .outputs = candidate.outputs});
    if (!candidate.outputs.first_steps.back().tensors.empty()) return;
  }
  for (Measurement* side : {&baseline, &candidate}) {
    if (has_gpu && !side->outputs.runs.front().printed.empty()) capture::add_opening(program_of(*side), side->outputs);
  }
}

}  // namespace

std::vector<Measurement> measure(const std::vector<Benchmark>& benchmarks, const SamplingPlan& plan) {
  std::vector<Measurement> measurements;
  measurements.reserve(benchmarks.size());
  for (const Benchmark& benchmark : benchmarks) measurements.push_back(prepare(benchmark, plan));
  std::optional<InterruptHold> hold(std::in_place);  // So that an interrupt fails the run, wherever it falls.
  const Isolation isolation = choose_isolation(plan);
  std::deque<Runner> runners;
  for (Measurement& measurement : measurements) runners.emplace_back(measurement, isolation);
  MachineWatch machine;
  machine.look();

  bool is_cut_short = false;
  try {
    take_samples(plan, runners, measurements, machine);
  } catch (const CutShort&) {
    is_cut_short = true;
  }
  machine.look();
  if (!is_cut_short && measurements.size() > 1)
    gather_evidence(measurements.front(), measurements.back(), !machine.worst().gpus.empty());
  if (take_interrupts()) is_cut_short = true;
  hold.reset();

  const std::string series = strf("{:x}", std::chrono::system_clock::now().time_since_epoch().count());
  for (Measurement& measurement : measurements) {
    measurement.after = take_snapshot(measurement.benchmark);
    measurement.environment = nvidia::to_environment(machine.worst());
    for (const Notice& notice : nvidia::timing_notices(machine.worst())) measurement.notices.push_back(notice);
    if (measurements.size() > 1) measurement.environment.provenance.interleaved_series = series;
    if (is_cut_short) measurement.environment.provenance.program_failure = "was interrupted";
    record_provenance(plan, measurement);
  }
  show_progress("");
  return measurements;
}

}  // namespace hotwarp::experiment
