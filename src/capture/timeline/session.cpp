#include "capture/timeline/session.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/format.hpp"
#include "base/secrets.hpp"
#include "base/system/console.hpp"
#include "base/system/signals.hpp"
#include "base/text.hpp"
#include "pipeline/analyze.hpp"
#include "store/outputs_file.hpp"
#include "store/recordings.hpp"
#include "store/result_folder.hpp"

namespace hotwarp::capture {
namespace {

std::string read_piped_input() {
  constexpr std::size_t kMostBytes = std::size_t{256} << 20U;
  std::string input;
  std::array<char, 65536> buffer{};
  for (ssize_t count = 0; (count = read(STDIN_FILENO, buffer.data(), buffer.size())) > 0;) {
    if (input.append(buffer.data(), count).size() <= kMostBytes) continue;
    throw Error("the piped input is too long to keep for each run of the program", "Give it as a file, with < FILE.");
  }
  return input;
}

// Only what we add to the environment is shown. A benchmark's own variables could hold secrets.
std::string as_typed(const ProcessSpec& spec, const ProcessSpec& program) {
  std::string typed;
  for (const auto& [name, value] : spec.environment) {
    if (value && !program.environment.contains(name) && name != "PYTHONPATH")
      typed += strf("{}={} ", name, shell_word(*value));
  }
  return typed + shell_command(command_without_secrets(spec.command));
}

std::string as_flags(const Extent& extent) {
  std::vector<std::string> flags;
  if (extent.delay_s > 0) flags.push_back(strf("--delay {}", extent.delay_s));
  if (extent.steps) flags.push_back(strf("--steps {}", *extent.steps));
  if (extent.duration_s) flags.push_back(strf("--duration {}", *extent.duration_s));
  return join(flags, " ");
}

}  // namespace

Session::Session(CaptureOptions options, const std::string& folder)
    : options_(std::move(options)), folder_(folder), absolute_folder_(std::filesystem::canonical(folder)) {
  manifest_.environment.program = options_.program.command;
  manifest_.environment.provenance.extent_flags = as_flags(options_.extent);
  if (!options_.job.empty()) manifest_.environment.provenance.was_attached = true;
  save();
  if (options_.job.empty() && !options_.is_repeat) keep_standard_input();
}

void Session::keep_standard_input() {
  struct stat input = {};
  if (fstat(STDIN_FILENO, &input) != 0) return;
  if (S_ISREG(input.st_mode)) options_.program.input_file = strf("/proc/{}/fd/0", getpid());
  if (!S_ISFIFO(input.st_mode)) return;
  // Many a harness gives its children a pipe that it never writes to or closes.
  if (pollfd pipe{STDIN_FILENO, POLLIN, 0}; poll(&pipe, 1, 1000) <= 0) {
    return print_message("Nothing arrived on standard input within a second, so the program gets no input.");
  }
  options_.program.input_file = input_folder_.emplace().path() + "/input";
  write_file_atomically(options_.program.input_file, read_piped_input());
}

std::string Session::path(std::string_view name) const { return strf("{}/{}", absolute_folder_, name); }

ProcessSpec Session::program_under(std::vector<std::string> tool) const {
  ProcessSpec spec = options_.program;
  tool.insert(tool.end(), spec.command.begin(), spec.command.end());
  spec.command = std::move(tool);
  return spec;
}

experiment::Isolation Session::isolation() const {
  return options_.in_place ? experiment::Isolation::kNone : experiment::offered_isolation().best;
}

ProcessResult Session::run(const std::string& name, const ProcessSpec& spec, const std::vector<std::string>& exchange) {
  const bool is_real = !std::exchange(has_run_, true) && !options_.is_trial;
  std::vector<std::string> shared = options_.shared_folders;
  shared.insert(shared.end(), exchange.begin(), exchange.end());
  view_.emplace(is_real ? experiment::Isolation::kNone : isolation(), spec.working_folder, shared,
                options_.build.get());
  return run_and_log(name, spec, view_->enclose(spec));
}

ProcessResult Session::run_tool(const std::string& name, const ProcessSpec& spec) {
  return run_and_log(name, spec, spec);
}

ProcessResult Session::run_and_log(const std::string& name, const ProcessSpec& as_shown, const ProcessSpec& spec) {
  manifest_.environment.capture_commands.push_back(as_typed(as_shown, options_.program));
  ProcessResult result = run_process(spec);
  show_progress("");
  if (spec.lasting_log.empty()) keep_log(name + ".log", result.output);
  return result;
}

void Session::note_ending(const std::string& name, const ProcessResult& result) {
  if (result.ending == ProcessResult::Ending::kInterrupted) take_interrupts();
  if (result.ending == ProcessResult::Ending::kTimedOut || result.ending == ProcessResult::Ending::kInterrupted) {
    was_cut_short_ = true;
    warn(NoticeKind::kUnfinished, strf("The {} run {} after {}. The results cover what had been captured by then.",
                                       name, result.describe(), format_duration(static_cast<double>(result.wall_ns))));
  }
}

bool Session::may_write(const std::string& name) const {
  return std::ranges::count(manifest_.files, name, &store::ManifestFile::path) > 0 ||
         !std::filesystem::exists(path(name));
}

void Session::keep_log(const std::string& name, std::string_view output) {
  if (!may_write(name))
    return print_message(strf("Note: {}/{} already exists, so this log is not saved.", folder_, name));
  write_file_atomically(path(name), output);
  add_file(name, store::ManifestFile::Role::kLog);
}

bool Session::has_capture() const {
  return std::any_of(manifest_.files.begin(), manifest_.files.end(), [](const store::ManifestFile& file) {
    return !file.path.ends_with(".log") && file.path != store::kOutputsName;
  });
}

Analysis Session::analyze() const {
  return pipeline::analyze({folder_}, {.range = options_.analysis.range}, options_.analysis);
}

void Session::replace_result_in(const std::string& parent) {
  const std::string draft = folder_, absolute_draft = absolute_folder_;
  const std::string replaced = store::recording_in(parent);
  folder_ = store::install_result(draft, parent, true, manifest_);
  absolute_folder_ = std::filesystem::canonical(folder_);
  store::hand_over_result(replaced, manifest_.recording, absolute_folder_);
  for (Notice& notice : manifest_.notices) notice.text = replace_all(notice.text, draft, folder_);
  for (std::string& command : manifest_.environment.capture_commands)
    command = replace_all(command, absolute_draft, absolute_folder_);
  save();
  print_message(strf("Results are in {}", folder_));
}

void Session::add_file(const std::string& name, store::ManifestFile::Role role, std::optional<std::int64_t> rank) {
  std::erase_if(manifest_.files, [&](const store::ManifestFile& file) { return file.path == name; });
  manifest_.files.push_back({name, role, rank});
  save();
}

void Session::add_outputs(RunOutputs run, std::optional<FirstSteps> first_steps) {
  outputs_.runs.push_back(std::move(run));
  if (first_steps) outputs_.first_steps.push_back(*std::move(first_steps));
  save_outputs();
}

void Session::note_shapes(const std::vector<Timeline>& timelines) {
  for (const Timeline& timeline : timelines) outputs_.note_shapes(timeline.kernels);
  if (!outputs_.runs.empty()) save_outputs();
}

void Session::save_outputs() {
  if (options_.is_repeat || !may_write(store::kOutputsName)) return;
  write_file_atomically(path(store::kOutputsName), store::to_outputs_file(outputs_));
  add_file(store::kOutputsName, store::ManifestFile::Role::kOutputs);
}

void Session::warn(NoticeKind kind, std::string text) {
  manifest_.notices.push_back({kind, std::move(text)});
  save();
}

std::string last_words(const ProcessResult& result) {
  constexpr std::size_t kLines = 5;
  const std::vector<std::string_view> lines = split(trim(result.output), '\n');
  std::string words;
  for (std::size_t i = lines.size() - std::min(lines.size(), kLines); i < lines.size(); ++i) {
    if (!trim(lines[i]).empty()) words += strf("\n  {}", elide(without_secrets(trim(lines[i])), 300));
  }
  return words;
}

}  // namespace hotwarp::capture
