#include "capture/replays.hpp"

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "experiment/player/launch.hpp"
#include "inject/replay/protocol.hpp"
#include "model/frame_names.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::capture {

PlayedLaunch as_played(const std::string& folder, Nanos duration_ns, std::optional<experiment::KernelVariant> variant) {
  const recording::Launch launch = experiment::read_launch(folder);
  const std::string symbol = variant ? variant->symbol : launch.symbol;
  const LaunchShape shape = variant ? variant->shape_for(launch) : experiment::recorded_shape(launch);
  return {folder, launch, {demangle(symbol), symbol, shape}, duration_ns, "", std::move(variant)};
}

Replays::Replays(Session& session, const TracedRun& first_run)
    : session_(session),
      is_of_a_part_(!session.options().analysis.range.empty() ||
                    first_run.profile.environment.provenance.capture_range.has_value()) {
  const std::string& id = session.manifest().recording;
  if (!id.empty()) recording_ = store::read_recording(id).value_or(recording_);
}

PlayedLaunch* Replays::proved(store::RecordedKernel& kernel, store::RecordedLaunch& facts) {
  const auto [entry, is_new] = tried_.try_emplace(recording_.folder_of(facts));
  auto& [folder, played] = *entry;
  try {
    if (!is_new || session_.was_cut_short()) return played ? &*played : nullptr;
    show_progress(strf("Checking the replay of {}", short_name(kernel.name)));
    if (!player_) player_.emplace(recording_.launch_folders(), work_.emplace(recording_.folder()).path());
    experiment::ReplayedLaunch launch(*player_, folder, facts, experiment::source_of(recording_, kernel));
    launch.prove();
    if (is_of_a_part_) launch.choose_lead_up();
    // The recorder knows no ranges, and a launch from outside may have done other work in the same shape.
    if (!is_of_a_part_ || 4 * std::abs(launch.time_ns(launch.kOriginal) - facts.program_ns) <= facts.program_ns)
      played.emplace(as_played(folder, to_nanos(facts.program_ns), {})).stray_write = launch.stray_write();
  } catch (const experiment::PlayerFailure&) {  // NOLINT(bugprone-empty-catch): the program is run again instead.
  }
  show_progress("");
  return played ? &*played : nullptr;
}

const PlayedLaunch* Replays::find(const KernelLaunch& kernel, bool is_next) try {
  const auto recorded = std::ranges::find(recording_.kernels, kernel.symbol(), &store::RecordedKernel::symbol);
  if (recorded == recording_.kernels.end()) return nullptr;
  std::optional<recording::Launch> first;
  for (store::RecordedLaunch& facts : recorded->launches) {
    const recording::Launch launch = experiment::read_launch(recording_.folder_of(facts));
    if (experiment::recorded_shape(launch) != kernel.shape) continue;
    if (!is_next || (first && first->process == launch.process && first->number + 1 == launch.number)) {
      PlayedLaunch* played = proved(*recorded, facts);
      if (played != nullptr) played->kernel = kernel;  // The trace knows more of it.
      return played;
    }
    if (!first) first = launch;
  }
  return nullptr;
} catch (const experiment::PlayerFailure&) {
  return nullptr;
}

std::vector<PlayedLaunch> Replays::all() {
  std::vector<PlayedLaunch> found;
  for (store::RecordedKernel& kernel : recording_.kernels) {
    for (store::RecordedLaunch& facts : kernel.launches) {
      if (const PlayedLaunch* one = proved(kernel, facts)) found.push_back(*one);
    }
  }
  return found;
}

ProcessSpec player_under(std::vector<std::string> tool, std::span<const PlayedLaunch> launches,
                         const std::string& work) {
  std::vector<std::string> folders;
  std::string commands;
  for (const PlayedLaunch& one : launches) {
    commands += strf("open {}\n{}\n", folders.size(),
                     load_command(0, experiment::original_of(one.folder, one.launch), one.launch, work));
    commands += one.variant ? load_command(1, *one.variant, one.launch, work) + "\nrun 1\n" : "run 0\n";
    folders.push_back(one.folder);
  }
  ProcessSpec spec = experiment::player_process(folders, work);
  spec.command.insert(spec.command.begin(), tool.begin(), tool.end());
  spec.environment[recording::kWatchedVariable] = "1";
  write_file_atomically(spec.input_file = work + "/commands", commands);
  return spec;
}

}  // namespace hotwarp::capture
