#include "experiment/replay/advice.hpp"

#include <algorithm>
#include <chrono>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/system/console.hpp"
#include "base/system/signals.hpp"
#include "experiment/replay/attempts.hpp"
#include "experiment/replay/kernel.hpp"
#include "model/kernels/kernel_name.hpp"
#include "store/trials_file.hpp"

namespace hotwarp::experiment {
namespace {

std::string title_of(const Trial& trial) {
  if (trial.name == "block_size") return strf("blocks of {}", trial.knobs.at("threads"));
  if (trial.knobs.contains("registers")) return strf("a cap of {} registers", trial.knobs.at("registers"));
  if (trial.name == "drop_debug_flag") return "a build without -G";
  if (trial.name == "no_cache_preference") return "no cache preference";
  if (trial.name == "restrict_pointers") return "`__restrict__` pointers";
  return trial.name == "math_intrinsics" ? "`--use_fast_math`" : "`--prec-div=false --prec-sqrt=false`";
}

bool has_gained(const Trial& trial) {
  return trial.outcome == Trial::Outcome::kFaster && trial.results.outcome == Results::Outcome::kAgree &&
         trial.change_pct < -100 * kLeastTriedSaving;
}

// The advice about blocks includes changing code that assumes their size, so a launch that fails by itself refutes
// nothing.
bool is_telling(const Trial& trial) {
  if (trial.outcome == Trial::Outcome::kFaster) return trial.results.outcome == Results::Outcome::kAgree;
  if (trial.outcome == Trial::Outcome::kDifferentResults) return trial.name != "block_size";
  return trial.low_pct > -100 * kLeastTriedSaving;
}

// The best of each fix, if it gained or says something of what a rule advised.
std::vector<Trial> worth_keeping(std::vector<Trial> trials, const KernelStats& stats) {
  std::ranges::stable_sort(trials, {}, [](const Trial& one) { return std::pair(!has_gained(one), one.change_pct); });
  std::vector<Trial> kept;
  for (Trial& one : trials) {
    const bool was_advised = std::ranges::any_of(stats.flaws, [&](auto& flaw) { return flaw.fix.name == one.name; });
    if (std::ranges::count(kept, one.name, &Trial::name) > 0 || !(has_gained(one) || (was_advised && is_telling(one))))
      continue;
    one.title = title_of(one) + " on the kernel's replay";
    kept.push_back(std::move(one));
  }
  return kept;
}

// No configuration takes a kernel past its ceiling. All variants together run about fifty times, which should be over
// in a few seconds. One runs fifteen times, which is less than ncu has just spent on it.
Search search_for(const KernelStats& stats, const store::RecordedKernel& kernel) {
  constexpr double kNearCeiling = 0.85, kShortNs = 50e6, kLongestNs = 2e9;
  const double ns = kernel.launches.front().program_ns;
  if (stats.ceiling.value_or(Ceiling()).time_share > kNearCeiling || ns > kLongestNs) return Search::kNone;
  return ns < kShortNs ? Search::kWide : Search::kOneCap;
}

// Whatever makes the kernel take another time in the program may also undo the gain there.
bool is_like_the_program(const ReplayedKernel& kernel) {
  return std::abs(ratio(kernel.baseline_ns.value_or(0), kernel.program_ns.value_or(0)) - 1) < 0.25;
}

}  // namespace

void try_advice(capture::Session& session) try {
  constexpr double kCompilationS = 30;           // A heavier file would take longer than all other passes.
  constexpr std::chrono::seconds kExploring(4);  // The hottest kernels come first.
  // Approximations lose a few bits, and a difference of near values, somewhere among millions, magnifies that.
  constexpr double kRoundingPct = 1;
  using Role = store::ManifestFile::Role;
  const auto has = [&](Role role) {
    return std::ranges::count(session.manifest().files, role, &store::ManifestFile::role) > 0;
  };
  if (session.manifest().recording.empty() || session.was_cut_short() ||
      !(has(Role::kCounters) || has(Role::kAccesses)))
    return;
  const InterruptHold hold;  // Ctrl-C ends the trials, and the report still comes.
  store::Recording recording = store::read_recording(session.manifest().recording).value_or(store::Recording());
  const Analysis analysis = session.analyze();
  const Device device = analysis.environment.devices.empty() ? Device() : analysis.environment.devices.front();
  const TemporaryFolder work(recording.folder());
  const ReplayOptions options{.longest_compilation_s = session.options().pass_budget_s.value_or(kCompilationS)};
  const ReplayOptions haste{.longest_compilation_s = session.options().pass_budget_s.value_or(kExploring.count())};
  VariantMaker maker(recording, options, work.path()), hasty_maker(recording, haste, work.path());
  std::optional<Player> player;
  Replay tried;
  // A search would take the GPU from a job that is still running, and that job would disturb its times.
  const bool is_alone = session.options().job.empty() && !session.options().extent.keep_running;
  const auto exploring_ends = std::chrono::steady_clock::now() + kExploring;
  for (const KernelStats& stats : analysis.judged().kernels) {
    const auto kernel = std::ranges::find(recording.kernels, stats.name, &store::RecordedKernel::name);
    if (kernel == recording.kernels.end() || kernel->launches.empty() || !stats.library.empty()) continue;
    const bool has_time = is_alone && std::chrono::steady_clock::now() < exploring_ends;
    if (!has_time && std::ranges::count(analysis.diagnosis.findings, stats.name, &Finding::kernel) == 0) continue;
    if (take_interrupts()) break;
    show_progress(strf("Trying other ways to build and launch {}, on its replay", short_name(stats.name)));
    const Attempts attempts = make_attempts(stats, device, has_time ? search_for(stats, *kernel) : Search::kNone,
                                            recording.folder_of(kernel->launches.front()), *kernel, maker, hasty_maker);
    const auto time = [&](const std::vector<KernelVariant>& variants, std::optional<double> tolerance_pct) {
      if (variants.empty()) return;
      if (!player) player.emplace(recording.launch_folders(), work.path());
      ReplayedKernel one = replay_kernel(recording, *kernel, variants, tolerance_pct, Checking::kFaster, *player);
      one.variants = worth_keeping(std::move(one.variants), stats);
      if (!one.variants.empty() && is_like_the_program(one)) tried.kernels.push_back(std::move(one));
    };
    time(attempts.exact, std::nullopt);
    time(attempts.rounding, kRoundingPct);
  }
  take_interrupts();
  show_progress("");
  store::save_recording(recording);
  if (tried.kernels.empty()) return;
  write_file_atomically(session.path("replay.json"), store::to_replay_json(tried));
  session.add_file("replay.json", Role::kReplay);
} catch (const Error&) {  // With no nvcc, say. If it is the capture's fault, the report meets it again.
  show_progress("");
} catch (const PlayerFailure&) {
  show_progress("");
}

}  // namespace hotwarp::experiment
