#include "experiment/output_recorder.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "experiment/file_digest.hpp"
#include "inject/tracer/orders.hpp"

namespace hotwarp::experiment {
namespace {

namespace fs = std::filesystem;

struct Written {
  fs::path path, place;  // As the program named it, and where it can be read.

  auto operator<=>(const Written&) const = default;
};

// The program has ended, so what is still open is another's, as is the log of a `tee`.
std::set<fs::path> files_still_open() {
  std::set<fs::path> open;
  std::error_code ignored;
  for (fs::directory_iterator process("/proc", ignored); process != end(process); process.increment(ignored)) {
    for (fs::directory_iterator one(process->path() / "fd", ignored); one != end(one); one.increment(ignored))
      open.insert(fs::read_symlink(*one, ignored));
  }
  return open;
}

// The nearest folders come first, since a data set may hold millions of files.
void find_written(const ViewFolder& folder, fs::file_time_type since, std::set<Written>& found) {
  constexpr std::size_t kMostEntries = 20'000;
  std::size_t entries = 0;
  std::error_code ignored;
  for (std::deque<fs::path> waiting{folder.place}; !waiting.empty(); waiting.pop_front()) {
    for (fs::directory_iterator at(waiting.front(), ignored); at != end(at); at.increment(ignored)) {
      if (++entries > kMostEntries) return;
      const fs::file_status status = at->symlink_status(ignored);
      if (fs::is_directory(status) && !fs::exists(at->path() / "hotwarp.json", ignored)) waiting.push_back(*at);
      if (fs::is_regular_file(status) && at->last_write_time(ignored) >= since)
        found.insert({folder.path / at->path().lexically_relative(folder.place), *at});
    }
  }
}

void add_files(const std::set<Written>& found, const std::string& working_folder, RunOutputs& run) {
  // Reading this much takes about a second. The texts of ten runs must fit in one stored file.
  constexpr std::size_t kMostFiles = 32, kLargestText = 64U << 10U;
  std::uintmax_t bytes_left = 256U << 20U, text_left = 4 * kLargestText;
  static const Pattern kNoResult(R"((^|/)(\.|__pycache__/|torchinductor_|hotwarp-)|^/(var|run|dev|proc)/)");
  const std::set<fs::path> open = run.listing == RunOutputs::Listing::kByTime && !found.empty() ? files_still_open() : std::set<fs::path>();
  for (const auto& [path, place] : found) {
    const std::string name = is_within(path, working_folder) ? path.lexically_relative(working_folder) : path;
    std::error_code failure;
    const std::uintmax_t bytes = fs::file_size(place, failure);
    if (failure || kNoResult.found_in(name) || open.contains(path) || run.files.size() >= kMostFiles) continue;
    try {
      const bool is_read = bytes <= bytes_left;
      run.files.push_back(is_read ? digest(name, read_file(place), bytes <= std::min(kLargestText, text_left)) : WrittenFile{name, bytes});
      bytes_left -= is_read ? bytes : 0;
      text_left -= run.files.back().text ? bytes : 0;
    } catch (const Error&) {
      run.files.push_back({name, bytes});
    }
  }
}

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
    : command_(spec.command),
      working_folder_(fs::weakly_canonical(spec.working_folder.empty() ? "." : spec.working_folder)),
      start_(fs::last_write_time(folder())) {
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
    has_launched_ = has_launched_ || fs::exists(mark_path());
    if (!has_launched_) early_bytes_ = printed_.size();
  };
}

std::string OutputRecorder::mark_path() const { return fs::absolute(folder()) / "first-launch"; }

RunOutputs OutputRecorder::finish(const ProcessResult& result, const PrivateView& view) const {
  RunOutputs run{.words = command_};
  if (!is_stopped_ && !has_lost_output_) run.ending = result.describe();
  if (fs::exists(mark_path())) run.early_lines = std::ranges::count(std::string_view(printed_).substr(0, early_bytes_), '\n');
  add_printed(printed_, run);
  if (!run.ending) return run;
  run.listing = view.isolation() == Isolation::kNone ? RunOutputs::Listing::kByTime : RunOutputs::Listing::kByView;
  std::set<Written> found;
  for (const ViewFolder& folder : view.written_folders(working_folder_)) find_written(folder, start_, found);
  add_files(found, working_folder_, run);
  return run;
}

}  // namespace hotwarp::experiment
