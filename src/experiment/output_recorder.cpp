#include "experiment/output_recorder.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "experiment/file_digest.hpp"
#include "inject/tracer/orders.hpp"

namespace hotwarp::experiment {
namespace {

namespace fs = std::filesystem;

// Of a long output, the first lines and the last are kept, and the rest is judged as a large file is.
void add_printed(const std::string& printed, RunOutputs& run) {
  constexpr std::size_t kMostLines = 8000, kMostBytes = 1U << 20U, kLinesAtEachEnd = 500, kLongestLine = 1000;
  const std::vector<std::string_view> lines = split(printed, '\n');
  if (lines.size() <= kMostLines && printed.size() <= kMostBytes) return void(run.printed = printed);
  std::string rest;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const bool is_kept = i < kLinesAtEachEnd || (run.ending && i + kLinesAtEachEnd >= lines.size());
    const std::string_view line = trim(lines[i]).substr(trim(lines[i]).rfind('\r') + 1);
    (is_kept && line.size() <= kLongestLine ? run.printed : rest).append(line).append("\n");
  }
  run.early_lines = std::min(run.early_lines, kLinesAtEachEnd);
  run.files.push_back(digest("the middle of its output", rest, false));
}

}  // namespace

OutputRecorder::OutputRecorder(ProcessSpec& spec)
    : command_(spec.command), files_(spec.working_folder, fs::last_write_time(folder())) {
  spec.environment[trace::kFirstLaunchVariable] = mark_path();
  spec.before_ending = [this, next = spec.before_ending] {
    is_stopped_ = true;
    if (next) next();
  };
  spec.on_output = [this, next = spec.on_output](std::string_view piece) {
    constexpr std::size_t kMostBytes = 256U << 20U;
    if (next) next(piece);
    has_lost_output_ |= printed_.size() > kMostBytes;
    if (!is_stopped_ && !has_lost_output_) printed_ += piece;
    has_launched_ = has_launched_ || has_launched();
    if (!has_launched_) early_bytes_ = printed_.size();
  };
}

std::string OutputRecorder::mark_path() const { return fs::absolute(folder()) / "first-launch"; }

RunOutputs OutputRecorder::finish(const ProcessResult& result, const PrivateView& view) const {
  RunOutputs run{.words = command_};
  if (!is_stopped_ && !has_lost_output_) run.ending = result.describe();
  if (has_launched()) run.early_lines = std::ranges::count(std::string_view(printed_).substr(0, early_bytes_), '\n');
  add_printed(printed_, run);
  if (run.ending) files_.add_to(run, view);
  return run;
}

}  // namespace hotwarp::experiment
