#include "experiment/replay/advice.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/system/signals.hpp"
#include "diagnose/choosing/switches.hpp"
#include "experiment/replay/kernel.hpp"
#include "experiment/replay/variants.hpp"
#include "model/kernels/kernel_name.hpp"
#include "pipeline/analyze.hpp"
#include "store/trials_file.hpp"

namespace hotwarp::experiment {
namespace {

constexpr double kLeastSaving = 0.05;  // Of a kernel, as for any flaw that explains its time.

struct Attempt {
  KernelVariant variant;
  std::string title;
  std::optional<double> tolerance_pct = {};
};

std::optional<Attempt> attempt_at(const Fix& fix, const recording::Launch& launch, VariantMaker& maker,
                                  store::RecordedKernel& kernel, const KernelVariant& original) {
  const auto setting = [&](const char* name) { return static_cast<std::uint32_t>(fix.settings.at(name)); };
  const auto compiled = [&](const std::string& added, const std::string& removed, const std::string& title) {
    const std::optional<KernelVariant> variant = maker.with_flag(kernel, added, removed);
    return variant && !variant->symbol.empty() ? std::optional(Attempt{*variant, title}) : std::nullopt;
  };
  if (fix.name == "launch_bounds") {
    return compiled(strf("-maxrregcount={}", setting("registers")), "-maxrregcount",
                    strf("a cap of {} registers", setting("registers")));
  }
  if (fix.name == "drop_debug_flag") return compiled("-lineinfo", "-G", "a build without -G");
  if (const diagnose::Switch* math = diagnose::find_switch("fast_math");
      std::ranges::count(math->fixes, fix.name) > 0) {
    std::optional<Attempt> attempt = compiled("--use_fast_math", "", "`--use_fast_math`");
    if (attempt) attempt->tolerance_pct = math->tolerance_pct;
    return attempt;
  }
  // Triton's code is made for one size of block.
  if (fix.name != "block_size" || !kernel.triton_note.empty()) return std::nullopt;
  Attempt attempt{original, strf("blocks of {}", setting("threads"))};
  const Dim3 block = original.shape_for(launch).block;
  attempt.variant.block = {std::max(1U, setting("threads") / std::max(1U, block.y * block.z)), block.y, block.z};
  return attempt;
}

// The advice about blocks includes changing code that assumes their size, so a launch that fails by itself refutes
// nothing.
bool is_telling(const Fix& fix, const Trial& trial) {
  if (trial.outcome == Trial::Outcome::kFaster) return trial.results.outcome == Results::Outcome::kAgree;
  if (trial.outcome == Trial::Outcome::kDifferentResults) return fix.name != "block_size";
  return trial.low_pct > -100 * kLeastSaving;
}

}  // namespace

void try_advice(capture::Session& session) try {
  constexpr double kCompilationS = 30;  // A heavier file would take longer than all other passes.
  using Role = store::ManifestFile::Role;
  const auto has = [&](Role role) {
    return std::ranges::count(session.manifest().files, role, &store::ManifestFile::role) > 0;
  };
  if (session.manifest().recording.empty() || session.was_cut_short() ||
      !(has(Role::kCounters) || has(Role::kAccesses)))
    return;
  const InterruptHold hold;  // Ctrl-C ends the trials, and the report still comes.
  store::Recording recording = store::read_recording(session.manifest().recording).value_or(store::Recording());
  const pipeline::AnalyzeOptions& choice = session.options().analysis;
  const Analysis analysis = pipeline::analyze({session.folder()}, {.range = choice.range}, choice);
  const TemporaryFolder work(recording.folder());
  const ReplayOptions options{.longest_compilation_s = session.options().pass_budget_s.value_or(kCompilationS)};
  VariantMaker maker(recording, options, work.path());
  std::optional<Player> player;
  Replay tried;
  bool is_interrupted = false;
  for (const KernelStats& stats : analysis.judged().kernels) {
    const auto kernel = std::ranges::find(recording.kernels, stats.name, &store::RecordedKernel::name);
    if (kernel == recording.kernels.end() || kernel->launches.empty() ||
        std::ranges::count(analysis.diagnosis.findings, stats.name, &Finding::kernel) == 0)
      continue;
    const std::string folder = recording.folder_of(kernel->launches.front());
    const recording::Launch launch = read_launch(folder);
    for (const Flaw& flaw : stats.flaws) {
      is_interrupted |= take_interrupts();
      if (flaw.saving.value < kLeastSaving || is_interrupted) continue;
      show_progress(strf("Trying advice for {} on its replay", short_name(stats.name)));
      const std::optional<Attempt> attempt = attempt_at(flaw.fix, launch, maker, *kernel, original_of(folder, launch));
      if (!attempt) continue;
      if (!player) player.emplace(recording.launch_folders(), work.path());
      ReplayedKernel one = replay_kernel(recording, *kernel, {attempt->variant}, attempt->tolerance_pct, *player);
      if (one.variants.empty() || !is_telling(flaw.fix, one.variants.front())) continue;
      one.variants.front().name = flaw.fix.name;
      one.variants.front().title = attempt->title + " on the kernel's replay";
      tried.kernels.push_back(std::move(one));
    }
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
