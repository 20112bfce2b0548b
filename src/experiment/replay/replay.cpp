#include "experiment/replay/replay.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/secrets.hpp"
#include "base/statistics.hpp"
#include "base/system/console.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "experiment/replay/diagnosis.hpp"
#include "experiment/replay/kernel.hpp"
#include "model/kernels/kernel_name.hpp"
#include "pipeline/analyze.hpp"
#include "store/manifest.hpp"

namespace hotwarp::experiment {
namespace {

struct Plan {
  store::RecordedKernel* kernel;
  std::vector<KernelVariant> variants = {};
};

std::string names_of(const std::vector<Plan>& plans, bool only_recorded) {
  std::vector<std::string> names;
  for (const Plan& plan : plans) {
    if (!only_recorded || !plan.kernel->launches.empty()) names.push_back(short_name(plan.kernel->name));
  }
  return join(names, ", ");
}

std::vector<Plan> choose_kernels(store::Recording& recording, const ReplayOptions& options) {
  const Pattern pattern(options.kernel);
  std::vector<Plan> plans;
  for (store::RecordedKernel& kernel : recording.kernels) plans.push_back({&kernel});
  const std::string names = names_of(plans, false);
  std::erase_if(plans, [&](const Plan& plan) { return !is_meant_by(pattern, plan.kernel->name); });
  if (plans.empty())
    throw Error(strf("no recorded kernel matches {}", shell_word(options.kernel)),
                strf("They are {}. To record another, give `hotwarp profile` the same --kernel.", names));
  if (plans.size() > 1 && std::ranges::any_of(options.files, holds_launcher))
    throw Error("a launcher takes the place of one kernel",
                strf("Choose it with --kernel, from {}.", names_of(plans, false)));
  // A block or a grid suits one kernel, and the likeliest is the one that has been edited, or else the hottest.
  if (options.kernel.empty() && options.files.empty() && (!options.blocks.empty() || !options.grids.empty())) {
    const auto edited = std::ranges::find_if(plans, [&](const Plan& one) { return is_edited(*one.kernel, recording); });
    if (edited == plans.end()) plans.resize(1);
  }
  return plans;
}

// An edit or a macro reaches every kernel of a file, and those whose code it leaves alone would only take time.
void leave_out_untouched(std::vector<Plan>& plans) {
  // One report of a file's error is enough.
  std::set<std::string> errors;
  std::erase_if(plans, [&](const Plan& plan) {
    return plan.variants.size() == 1 && plan.variants[0].code.empty() && !errors.insert(plan.variants[0].error).second;
  });
  const auto has_new_code = [](const Plan& plan) {
    return std::ranges::any_of(plan.variants, [](auto& one) { return !one.is_as_recorded || one.has_other_data; });
  };
  const auto has_variants = [](const Plan& plan) { return !plan.variants.empty(); };
  if (std::ranges::any_of(plans, has_new_code)) {
    std::erase_if(plans, std::not_fn(has_new_code));
  } else if (std::ranges::any_of(plans, has_variants)) {
    std::erase_if(plans, std::not_fn(has_variants));
  }
}

void explain_lack_of_variants(const store::Recording& recording, const ReplayOptions& options, std::vector<Plan>& plans,
                              Notices& notices) {
  const auto is_recorded = [](const Plan& plan) { return !plan.kernel->launches.empty(); };
  if (!options.files.empty() && std::ranges::any_of(plans, is_recorded))
    throw Error(strf("{} has no kernel of a recorded one's name", join(options.files, " or ")),
                options.files.front().ends_with(".py") ? "A Triton file stands in only for a kernel that Triton "
                                                         "compiled while `hotwarp profile` ran, without --no-results."
                                                       : "Keep the name, and instantiate a template; or give a file of "
                                                         "one kernel, and choose its place with --kernel.");
  for (const Plan& plan : plans) {
    if (!is_recorded(plan) || !plan.kernel->unit.empty()) continue;
    notices.push_back(
        {NoticeKind::kMissingData, strf("The source of `{}` is not known, so no edit of it is seen. Build it with "
                                        "-lineinfo and profile again, or give --with FILE.",
                                        short_name(plan.kernel->name))});
  }
  if (std::ranges::none_of(plans, [&](const Plan& plan) { return is_edited(*plan.kernel, recording); })) return;
  notices.push_back(
      {NoticeKind::kMissingData,
       strf("The edit changes the machine code of no recorded kernel ({}), so nothing was replayed. To record "
            "another, give `hotwarp profile` --kernel; to check the whole program, use `hotwarp compare`.",
            names_of(plans, true))});
  std::erase_if(plans, is_recorded);
}

double scale_of(const Trial& variant) { return 1 + variant.change_pct.value_or(0) / 100; }

// The best variant of each kernel. An edit that speeds one up comes with what it does to the others, so there are no
// scales if it breaks one.
KernelScales scales_of_best(const Replay& replay) {
  using enum Trial::Outcome;
  KernelScales scales;
  std::set<std::string> chosen;
  for (const ReplayedKernel& kernel : replay.kernels) {
    if (const Trial* best = kernel.best()) scales[kernel.name] = scale_of(*best), chosen.insert(best->name);
  }
  for (const ReplayedKernel& kernel : replay.kernels) {
    for (const Trial& one : kernel.variants) {
      if (kernel.best() != nullptr || !chosen.contains(one.name)) continue;
      if (one.outcome == kDifferentResults || one.outcome == kCrashed || one.outcome == kTimedOut) return {};
      if (one.outcome == kSlower) scales[kernel.name] = scale_of(one);
    }
  }
  return scales;
}

// By the simulator, since a shorter kernel shortens the step only until something else binds.
void predict_steps(const std::string& result, pipeline::AnalyzeOptions options, Replay& replay) {
  std::vector<Trial*> timed;
  const KernelScales best = scales_of_best(replay);
  for (ReplayedKernel& kernel : replay.kernels) {
    for (Trial& variant : kernel.variants) {
      if (variant.outcome != Trial::Outcome::kFaster && variant.outcome != Trial::Outcome::kSlower) continue;
      timed.push_back(&variant), options.what_ifs.push_back({{kernel.name, scale_of(variant)}});
    }
  }
  options.what_ifs.push_back(best);
  const Analysis analysis = pipeline::analyze({result}, {.range = options.range}, options);
  const SteadyState* steps = analysis.judged_steps();
  const TimeBreakdown& time = analysis.time;
  replay.gpu = analysis.environment.devices.empty() ? "" : analysis.environment.devices.front().name;
  replay.is_per_step = steps != nullptr;
  replay.step_ns = steps != nullptr ? steps->untraced_mean_ns()
                                    : static_cast<double>(time.untraced_span_ns.value_or(time.span_ns.value_or(0)));
  const std::vector<double>& shares = analysis.diagnosis.what_if_shares;
  if (shares.size() != options.what_ifs.size()) return;
  for (std::size_t i = 0; i < timed.size(); ++i) timed[i]->predicted_pct = 100 * (1 - shares[i]);
  if (!best.empty()) replay.predicted_step_ns = *replay.step_ns * shares.back();
}

void note_unlike_times(Replay& replay) {
  constexpr double kAbout = 0.05, kTimerNs = 1000;
  for (const ReplayedKernel& kernel : replay.kernels) {
    if (!kernel.baseline_ns || !kernel.program_ns) continue;
    if (std::abs(*kernel.baseline_ns - *kernel.program_ns) <= std::max(kTimerNs, kAbout * *kernel.program_ns)) continue;
    replay.notices.push_back(
        {NoticeKind::kUnlikeWork,
         strf("`{}` takes {} here and took {} in the program, where its data or the cache's content differed, other "
              "work ran beside it or the GPU was another. The prediction assumes the same relative change there.",
              short_name(kernel.name), format_duration(*kernel.baseline_ns), format_duration(*kernel.program_ns))});
  }
}

}  // namespace

store::Recording recording_of(const std::string& result) {
  if (std::error_code ignored; !std::filesystem::exists(result, ignored))
    throw Error(strf("{} does not exist", shell_word(result)), "Name a folder that `hotwarp profile` made.");
  const std::optional<store::Manifest> manifest = store::read_manifest(result);
  if (auto recording = manifest ? store::read_recording(manifest->recording) : std::nullopt)
    return *std::move(recording);
  const bool has_program = manifest && !manifest->environment.program.empty();
  const std::string command = strf("hotwarp profile --output {}{} -- {}", shell_word(has_program ? result : "before"),
                                   has_program ? " --overwrite" : "",
                                   has_program ? suggested_command(manifest->environment.program) : "PROGRAM");
  throw Error(manifest && !manifest->recording.empty()
                  ? strf("the recording of {} is gone, or on another machine", result)
                  : strf("{} has no recorded kernels", result),
              "Only `hotwarp profile` records, unless it has --timeline-only or --no-recording, and only your own hot "
              "kernels unless it has --kernel. Run:",
              ExitStatus::kBadInput, command);
}

Replay replay(const std::string& result, const ReplayOptions& options) {
  store::Recording recording = recording_of(result);
  const TemporaryFolder work(recording.folder());
  Replay replay;
  std::vector<Plan> plans = choose_kernels(recording, options);
  // It starts while the variants are compiled.
  std::optional<Player> player(std::in_place, recording.launch_folders(), work.path());
  VariantMaker maker(recording, options, work.path());
  show_progress("Compiling");
  for (Plan& plan : plans) {
    if (!plan.kernel->launches.empty()) plan.variants = maker.make(*plan.kernel, replay.notices);
  }
  if (std::ranges::all_of(plans, [](const Plan& plan) { return plan.variants.empty(); }))
    explain_lack_of_variants(recording, options, plans, replay.notices);
  leave_out_untouched(plans);
  for (const Plan& plan : plans) {
    show_progress(strf("Replaying {}", short_name(plan.kernel->name)));
    replay.kernels.push_back(
        replay_kernel(recording, *plan.kernel, plan.variants, options.tolerance_pct, Checking::kAll, *player));
  }
  player.reset();
  if (const auto first = std::ranges::find_if(replay.kernels, &ReplayedKernel::is_faithful);
      options.diagnoses && first != replay.kernels.end()) {
    const Plan& plan = plans[first - replay.kernels.begin()];
    diagnose_replay(result, recording.folder_of(plan.kernel->launches.front()), plan.variants, *first, replay.notices);
  }
  show_progress("");
  recording.is_kept = store::read_recording(recording.id).value_or(recording).is_kept;
  store::save_recording(recording);
  note_unlike_times(replay);
  predict_steps(result, {options.range, options.step_at}, replay);
  return replay;
}

}  // namespace hotwarp::experiment
