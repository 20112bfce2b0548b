#include "store/recordings.hpp"

#include <memory>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "cli/commands.hpp"
#include "experiment/replay/replay.hpp"
#include "report/document/document.hpp"

namespace hotwarp::cli {
namespace {

struct RecordingsArguments {
  std::vector<std::string> to_keep, to_delete;
  bool deletes_all = false;
};

store::Recording named_recording(const std::string& name) {
  std::optional<store::Recording> recording = store::read_recording(name);
  return recording ? *std::move(recording) : experiment::recording_of(name);
}

ExitStatus run_recordings(const RecordingsArguments& arguments) {
  for (const std::string& name : arguments.to_keep) {
    store::Recording recording = named_recording(name);
    recording.is_kept = true;
    store::save_recording(recording);
  }
  for (const std::string& name : arguments.to_delete) store::delete_recording(named_recording(name));
  report::Table table{{{"Recording", report::kLeft}, {"Size"}, {"Last used"}, {"Result", report::kLeft}}};
  for (const auto& [recording, bytes, unused_s] : store::list_recordings()) {
    if (arguments.deletes_all) {
      store::delete_recording(recording);
      continue;
    }
    table.rows.push_back({recording.id, format_bytes(static_cast<double>(bytes)),
                          recording.is_kept ? "kept" : strf("{:.0f} h ago", unused_s / 3600), recording.result});
  }
  const report::Paragraph none{strf("There are no recordings in {}.", store::recordings_folder())};
  print_result(
      report::render_text(table.rows.empty() ? report::Document(none) : report::Document(table), stdout_style()));
  return ExitStatus::kDone;
}

}  // namespace

void add_recordings_command(Command& root) {
  Command command = root.add_command("recordings", "List, keep or delete the launches that `profile` recorded",
                                     "hotwarp recordings\nhotwarp recordings --keep before");
  const auto arguments = std::make_shared<RecordingsArguments>();
  command.option("--keep", "NAME", arguments->to_keep, "Never delete this recording, or this result's, unasked")
      .repeatable();
  command.option("--delete", "NAME", arguments->to_delete, "Delete this recording, or this result's").repeatable();
  command.flag("--delete-all", arguments->deletes_all, "Delete all recordings, also those that are kept");
  command.on_run([arguments] { return run_recordings(*arguments); });
}

}  // namespace hotwarp::cli
