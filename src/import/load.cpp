#include "import/load.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/secrets.hpp"
#include "base/system/progress.hpp"
#include "import/readers.hpp"

namespace hotwarp::import {
namespace {

std::string input_name(const std::string& path) { return path == "-" ? "standard input" : path; }

// If no launch has a duration, none was asked for, and the analysis says so.
void note_untimed_launches(Profile& run) {
  std::uint64_t all = 0, untimed = 0;
  for (const ProfiledLaunch& launch : run.launches) {
    all += launch.invocations;
    untimed += launch.duration_ns() >= 0 ? 0 : launch.invocations;
  }
  if (untimed == 0 || untimed == all) return;
  run.notices.push_back({NoticeKind::kUnreadable,
                         strf("There is no duration for {} of its {}, so totals are too low. Check that the program "
                              "runs without errors under ncu, and collect {} for every launch.",
                              format_count(untimed), format_plural(all, "launch"), metric::kDuration.name)});
}

void hide_secrets_in_commands(Environment& environment) {
  environment.program = command_without_secrets(environment.program);
  for (std::string& command : environment.capture_commands) command = without_secrets(command);
}

}  // namespace

std::vector<Profile> load_runs(const std::string& path, const ImportOptions& options) {
  const std::string name = input_name(path);
  show_activity(strf("Reading {}", name));
  std::vector<Profile> runs;
  try {
    ByteSource source = ByteSource::open(path);
    const std::string_view head = source.peek(kHeadBytes);
    if (head.empty()) throw Error("the file is empty", "Check that the profiler finished and the copy is complete.");
    if (const Reader* reader = find_reader(head)) {
      runs.push_back(reader->read({source, path, options}));
    } else {
      runs = is_notebook(head) ? read_notebook(source, options) : read_text(source, options);
    }
  } catch (const Error& error) {
    throw Error(strf("{}: {}", name, error.what()), error.remedy(), error.status());
  }
  for (Profile& run : runs) {
    note_untimed_launches(run);
    hide_secrets_in_commands(run.environment);
    for (Input& input : run.inputs) input = {path, input.formats, run.environment};
    for (Notice& notice : run.notices) notice = {notice.kind, strf("{}: {}", name, without_secrets(notice.text)), path};
  }
  return runs;
}

Profile load_file(const std::string& path, const ImportOptions& options) {
  std::vector<Profile> runs = load_runs(path, options);
  if (runs.size() == 1) return std::move(runs.front());
  const std::size_t chosen = options.run.value_or(runs.size());
  if (chosen < 1 || chosen > runs.size()) {
    throw Error(strf("{}: there is no run {}", input_name(path), chosen),
                strf("Choose from --run 1 to --run {}.", runs.size()));
  }
  Profile& run = runs[chosen - 1];
  if (!options.run) {
    run.notices.push_back({NoticeKind::kNotUsed,
                           strf("{} holds {} runs and this is the last. Choose another with --run N, or see them all "
                                "with `hotwarp compare`.",
                                input_name(path), runs.size()),
                           path});
  }
  return std::move(run);
}

FileKind file_kind(const std::string& path) {
  if (std::error_code ignored; path == "-" || !std::filesystem::is_regular_file(path, ignored)) return FileKind::kOther;
  try {
    const Reader* reader = find_reader(ByteSource::open(path).peek(kHeadBytes));
    return reader != nullptr ? reader->kind : FileKind::kOther;
  } catch (const Error&) {
    return FileKind::kOther;  // Its reader will name the damage.
  }
}

}  // namespace hotwarp::import
