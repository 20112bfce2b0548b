#include "capture/counter_pass.hpp"

#include <algorithm>
#include <filesystem>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "capture/access_pass.hpp"
#include "capture/counter_plan.hpp"
#include "capture/timeline/pass.hpp"
#include "diagnose/kernel/study/study.hpp"
#include "import/load.hpp"
#include "model/kernels/gpu_facts.hpp"
#include "model/kernels/kernel_name.hpp"
#include "nvidia/ncu_command.hpp"
#include "nvidia/nvidia_tools.hpp"
#include "pipeline/run_files.hpp"

namespace hotwarp::capture {

const char* const kPermissionRemedy =
    "Run as root (in a container, with --cap-add=SYS_ADMIN), or have an administrator put `options nvidia "
    "NVreg_RestrictProfilingToAdminUsers=0` in /etc/modprobe.d/nvidia-profiling.conf and reboot.";

namespace {

std::string explain_failure(const ProcessResult& result, const std::string& log, const std::string& hint) {
  if (contains(result.output, "ERR_NVGPUCTRPERM")) {
    return strf("This user may not read the GPU's counters (ERR_NVGPUCTRPERM). {}", kPermissionRemedy);
  }
  if (contains(result.output, "resource was unavailable")) {
    return "Another tool is using the GPU's counters. Stop it, or pause DCGM with `dcgmi profile --pause`.";
  }
  if (const auto error = Pattern("==ERROR== *(.+)").search(result.output)) {
    return strf("ncu said: {} See {}.{}", elide(trim((*error)[1]), 300), log, hint);
  }
  if (!result.succeeded()) return strf("ncu {}. See {}.{}", result.describe(), log, hint);
  return strf("ncu did not find the chosen launches; the program may differ from run to run. See {}.{}", log, hint);
}

// Returns the mangled names of the kernels in the report.
std::set<std::string> keep_report(Session& session, const Pass& pass, const std::string& name) {
  std::set<std::string> kernels;
  for (const std::string& file : {name + ".ncu-rep", name + ".ncu-repz"}) {
    if (!pass.keep(file)) continue;
    try {
      for (const ProfiledLaunch& launch : import::load_file(session.path(file), {}).launches)
        kernels.insert(launch.kernel.mangled_name);
    } catch (const Error& error) {
      session.warn(NoticeKind::kProfilerProblem, error.what());
    }
    session.add_file(file, kernels.empty() ? store::ManifestFile::Role::kLog : store::ManifestFile::Role::kCounters);
  }
  return kernels;
}

// The timeline alone shows that the run would hardly gain if these took no time at all.
std::set<std::string> kernels_that_cannot_matter(const Session& session) {
  const Analysis analysis = session.analyze();
  std::set<std::string> kernels;
  for (const SetAside& one : analysis.diagnosis.set_aside) kernels.insert(one.kernel);
  for (const Finding& one : analysis.diagnosis.findings) kernels.erase(one.kernel);
  return kernels;
}

constexpr const char* kOwnSet = "diagnosis";  // Not one of ncu's sets: it stands for what the rules read.

// ncu's counting in software takes about 350 times as long as the kernel. The access pass counts the same in a sample
// of the blocks, so with that it gets a few seconds, and without it as much as its pass may take.
bool is_too_long_to_patch(Nanos launches_ns, bool has_accesses) {
  return launches_ns > (has_accesses ? 10'000'000 : 100'000'000);
}

// What the rules read, by the names that this GPU knows.
void ask_for_what_rules_read(const GpuFacts& gpu, bool is_hardware_only, Provenance& how) {
  std::set<std::string> sections, names;
  if (is_hardware_only)
    names = {std::string(metric::kInstructions), std::string(metric::kSamples),
             "group:smsp__pcsamp_warp_stall_reasons"};
  for (const Counter& counter : diagnose::counters_to_collect()) {
    if (is_hardware_only && counter.is_counted_in_software()) continue;
    if (counter.section != Counter::kByName) {
      sections.emplace(counter.section);
    } else if (const auto name = gpu.own_name(counter)) {
      names.insert(*name);
    }
  }
  how.ncu_sections = join({sections.begin(), sections.end()}, ",");
  how.ncu_metrics = join({names.begin(), names.end()}, ",");
}

std::optional<std::string> choose_ncu(const std::string& chosen) {
  if (chosen.empty()) return nvidia::find_ncu();
  for (const std::string& path : {chosen, chosen + "/ncu"}) {
    if (const auto found = find_on_path(path)) return std::filesystem::absolute(*found);
  }
  throw Error(strf("--ncu-path is {}, which is not a program", chosen), "Give the path of ncu, or of its folder.");
}

// Those who profile one GPU take turns by a lock in this folder, so it must be the real one. ncu opens it to all too.
void share_ncu_locks(Session& session) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path locks = fs::temp_directory_path(ignored) / "nvidia/nsight_compute";
  for (const fs::path& folder : {locks.parent_path(), locks}) {
    if (fs::create_directory(folder, ignored)) fs::permissions(folder, fs::perms::all, ignored);
  }
  if (fs::is_directory(fs::symlink_status(locks, ignored))) session.share(locks);
}

class CounterPass {
 public:
  CounterPass(Session& session, const CounterSetup& setup, const nvidia::NcuCommand& ncu, const TracedRun& first_run,
              bool is_hardware_only)
      : session_(session),
        ncu_(ncu),
        first_run_(first_run),
        pass_(session, "the counter pass", kAllowance, first_run.result) {
    session.manifest().environment.absorb(
        {.tools = {{"ncu", nvidia::tool_version(setup.ncu.value_or(""))}}, .provenance = setup.how});
    if (how().metric_set == kOwnSet && how().ncu_sections.empty())
      ask_for_what_rules_read(gpu_facts(first_run.profile.environment), is_hardware_only, how());
    share_ncu_locks(session);
  }

  void replay(const std::vector<PlayedLaunch>& launches) {
    std::set<std::string> kernels;
    for (const PlayedLaunch& one : launches) kernels.insert(one.launch.symbol);
    const std::string doing = strf("Collecting counters for {}", format_plural(launches.size(), "recorded launch"));
    collect(kernels.size(), "", [&](const std::string& name) {
      return pass_.replay(name, doing,
                          player_under(ncu_.for_all_launches(how(), pass_.tool_path(name)), launches, pass_.folder()));
    });
  }

  void run_program(const CounterRun& run, const std::string& which) {
    const std::string doing = strf("Collecting counters for {} ({})", format_plural(run.launches, "launch"), which);
    collect(run.kernels.size(), experiment::in_place_hint(session_.isolation()), [&](const std::string& name) {
      const auto ncu = ncu_.for_chosen_launches(how(), run.kernels, run.launch_numbers, run.launches,
                                                pass_.tool_path(name), must_finish(session_, first_run_));
      return pass_.run(name, doing, session_.program_under(ncu));
    });
  }

 private:
  // ncu takes seconds to start and to replay each launch, and slows a program on the way there a few times over.
  static constexpr Allowance kAllowance{60, 10};

  Provenance& how() { return session_.manifest().environment.provenance; }

  void collect(std::size_t kernels, const std::string& hint,
               const std::function<ProcessResult(const std::string&)>& profile) {
    if (kernels == 0 || is_hopeless_ || pass_.is_over()) return;
    const std::string name = ++runs_ == 1 ? "counters" : strf("counters-{}", runs_);
    ProcessResult result = profile(name);
    // One name that this GPU or this ncu lacks fails the whole list, whereas a set adapts.
    if (!pass_.is_over() && contains(result.output, "Failed to find metric") && !how().ncu_sections.empty()) {
      how().ncu_sections = how().ncu_metrics = "";
      how().metric_set = "full";
      result = profile(name);
    }
    const std::set<std::string> found = keep_report(session_, pass_, name);
    if (pass_.is_over() || (found.size() >= kernels && result.succeeded())) return;
    session_.warn(NoticeKind::kMissingData,
                  strf("{} counters are missing. {}", found.empty() ? "The hot kernels'" : "Some",
                       explain_failure(result, strf("{}/{}.log", session_.folder(), name), hint)));
    is_hopeless_ = found.empty() && !result.succeeded();  // The next run would fail alike.
  }

  Session& session_;
  const nvidia::NcuCommand& ncu_;
  const TracedRun& first_run_;
  Pass pass_;
  int runs_ = 0;
  bool is_hopeless_ = false;
};

void run_ncu(Session& session, const CounterSetup& setup, const nvidia::NcuCommand& ncu,
             const std::vector<PlayedLaunch>& replayed, const CounterPlan& plan, bool has_accesses,
             const TracedRun& first_run) {
  if (!setup.ncu)
    return session.warn(
        NoticeKind::kMissingData,
        "ncu was not found, so the hot kernels have no counters. Install Nsight Compute, or point --ncu-path or "
        "NCU_PATH at its ncu.");
  Nanos launches_ns = 0;
  for (const PlayedLaunch& one : replayed) launches_ns += one.duration_ns;
  for (const ChosenLaunch& one : plan.accessed) launches_ns += one.duration_ns;
  CounterPass pass(session, setup, ncu, first_run, is_too_long_to_patch(launches_ns, has_accesses));
  pass.replay(replayed);
  for (std::size_t i = 0; i < plan.runs.size(); ++i)
    pass.run_program(plan.runs[i], strf("run {} of {}", i + 1, plan.runs.size()));
}

// For the kernels that cannot be replayed. If not, a notice says so.
bool may_run_program(Session& session, bool has_several_ranks, bool has_others) {
  if (!has_several_ranks || session.options().force_counters || !session.options().job.empty())
    return may_repeat(session, NoticeKind::kMissingData,
                      strf("{}its hot kernels have no counters and no accesses", has_others ? "some of " : ""));
  session.warn(NoticeKind::kMissingData,
               strf("Several processes used the GPU together, and replaying a kernel in one can hang the others, so no "
                    "counters were collected{}. Profile one rank alone, or add --force-counters.",
                    has_others ? " for the kernels that were not recorded" : ""));
  return false;
}

}  // namespace

CounterSetup set_up_counters(const CaptureOptions& options) {
  CounterSetup setup;
  if (options.timeline_only) return setup;
  setup.ncu = choose_ncu(options.ncu_path);
  Provenance& how = setup.how;
  how.metric_set = options.metric_set == "default" ? "basic" : options.metric_set;
  how.clock_control = options.clock_control;
  how.cache_control = options.cache_control;
  if (!options.like.empty()) {
    const Profile earlier = pipeline::load_profile({options.like}, {});
    for (const ProfiledLaunch& launch : earlier.launches) setup.earlier_kernels.insert(kernel_name(launch.kernel));
    const Provenance& then = earlier.environment.provenance;
    if (how.metric_set.empty())
      how.absorb({.metric_set = then.metric_set, .ncu_sections = then.ncu_sections, .ncu_metrics = then.ncu_metrics});
    how.absorb({.clock_control = then.clock_control, .cache_control = then.cache_control});
  }
  if (how.metric_set.empty()) how.metric_set = kOwnSet;
  how.absorb({.clock_control = "none", .cache_control = "all", .replay_mode = "kernel"});
  return setup;
}

void collect_counters(Session& session, const CounterSetup& setup, TracedRun& first_run) {
  Profile& traced = first_run.profile;
  const bool are_several = has_several_ranks(traced.timelines);
  const nvidia::NcuCommand ncu(setup.ncu.value_or("ncu"), session.options().analysis.range,
                               traced.environment.provenance.capture_range == CaptureRange::kFromProfilerStart);
  std::optional<std::set<std::string>> irrelevant;  // It takes a whole analysis, so it is found only if needed.
  const auto may_matter = [&](const std::string& kernel) {
    if (!irrelevant) irrelevant = kernels_that_cannot_matter(session);
    return !irrelevant->contains(kernel);
  };
  Replays replays(session, first_run);
  // Who asks to skip launches has some in mind, and only the program can be taken to those.
  const auto can_replay = [&](const KernelLaunch& kernel) {
    return session.options().skip == CaptureOptions().skip && replays.find(kernel) != nullptr;
  };
  CounterPlan plan =
      plan_counters(std::exchange(traced.timelines, {}), session.options(), setup.earlier_kernels, may_matter,
                    can_replay, ncu.numbers_within_range() ? Numbering::kWithinRange : Numbering::kWholeRun);
  std::vector<PlayedLaunch> counted, accessed;
  counted.reserve(plan.replayed.size());
  for (const KernelLaunch& kernel : plan.replayed) counted.push_back(*replays.find(kernel));
  std::erase_if(plan.accessed, [&](const ChosenLaunch& one) {
    if (std::ranges::count(plan.replayed, one.kernel) == 0) return false;
    if (const PlayedLaunch* played = replays.find(one.kernel, one.is_follower)) accessed.push_back(*played);
    return true;
  });
  replays.stop_player();
  for (const Notice& notice : plan.notices) session.warn(notice.kind, notice.text);
  if (plan.runs.empty() || !may_run_program(session, are_several, !counted.empty())) plan.runs = {}, plan.accessed = {};
  if (plan.runs.empty() && counted.empty()) return;
  std::optional<AccessPass> accesses;
  if (!session.options().without_accesses && accessed.size() + plan.accessed.size() > 0)
    accesses.emplace(session, first_run);
  run_ncu(session, setup, ncu, counted, plan, accesses.has_value(), first_run);
  if (accesses && !session.was_cut_short()) accesses->collect(accessed, plan.accessed);
}

void study_replay(Session& session, const CounterSetup& setup, const PlayedLaunch& launch, const TracedRun& first_run) {
  std::optional<AccessPass> accesses;
  if (!launch.variant || !launch.variant->is_launcher) accesses.emplace(session, first_run);  // It sees into no graph.
  run_ncu(session, setup, {setup.ncu.value_or("ncu"), "", false}, {launch}, {}, accesses.has_value(), first_run);
  if (accesses && !session.was_cut_short()) accesses->collect({launch}, {});
}

}  // namespace hotwarp::capture
