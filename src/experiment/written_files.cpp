#include "experiment/written_files.hpp"

#include <algorithm>
#include <deque>
#include <fstream>
#include <set>

#include "base/error.hpp"
#include "base/pattern.hpp"
#include "experiment/file_digest.hpp"

namespace hotwarp::experiment {
namespace {

namespace fs = std::filesystem;

struct Found {
  fs::path path, place;  // As the program names it, and where it can be read.
  fs::file_time_type time;
  std::uintmax_t bytes;
};

// The nearest folders come first, since a data set may hold millions of files.
std::vector<Found> files_in(const ViewFolder& folder) {
  constexpr std::size_t kMostEntries = 10'000;
  std::vector<Found> found;
  std::size_t entries = 0;
  std::error_code ignored;
  for (std::deque<fs::path> waiting{folder.place}; !waiting.empty(); waiting.pop_front()) {
    for (fs::directory_iterator at(waiting.front(), ignored); at != end(at); at.increment(ignored)) {
      if (++entries > kMostEntries) return found;
      if (at->is_symlink(ignored) || at->path().filename() == ".git") continue;
      if (at->is_directory(ignored) && !fs::exists(at->path() / "hotwarp.json", ignored)) waiting.push_back(*at);
      if (!at->is_regular_file(ignored)) continue;
      found.push_back({folder.path / at->path().lexically_relative(folder.place), *at, at->last_write_time(ignored),
                       at->file_size(ignored)});
    }
  }
  return found;
}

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

}  // namespace

// A log is among the newest files, behind those of a checkout or a build.
WrittenFiles::WrittenFiles(const std::string& working_folder, fs::file_time_type since)
    : working_folder_(fs::weakly_canonical(working_folder.empty() ? "." : working_folder)), since_(since) {
  constexpr std::size_t kNewest = 2000, kLastBytes = 256;
  std::vector<Found> files = files_in({working_folder_, working_folder_});
  std::ranges::sort(files, std::greater(), &Found::time);
  files.resize(std::min(files.size(), kNewest));
  for (const Found& file : files) {
    std::string last(std::min<std::uintmax_t>(file.bytes, kLastBytes), '\0');
    const auto count = static_cast<std::streamsize>(last.size());
    if (std::ifstream(file.place, std::ios::binary).seekg(-count, std::ios::end).read(last.data(), count))
      endings_[file.path] = {file.bytes, std::move(last)};
  }
}

std::string_view WrittenFiles::added_part(const fs::path& path, std::string_view content) const {
  const auto before = endings_.find(path);
  if (before == endings_.end() || content.size() <= before->second.size) return content;
  const auto& [size, last_bytes] = before->second;
  return last_bytes.ends_with('\n') && content.substr(0, size).ends_with(last_bytes) ? content.substr(size) : content;
}

void WrittenFiles::add_to(RunOutputs& run, const PrivateView& view) const {
  // Reading this much takes about a second. The texts of ten runs must fit in one stored file.
  constexpr std::size_t kMostFiles = 32, kLargestText = 64U << 10U;
  std::uintmax_t bytes_left = 256U << 20U, text_left = 4 * kLargestText;
  static const Pattern kNoResult(R"((^|/)(\.|__pycache__/|torchinductor_)|^/(var|run|dev|proc)/)");
  std::vector<Found> files;
  for (const ViewFolder& folder : view.written_folders(working_folder_))
    std::ranges::copy_if(files_in(folder), std::back_inserter(files),
                         [&](const Found& one) { return one.time >= since_; });
  std::ranges::sort(files, {}, &Found::path);
  const bool is_real = view.isolation() == Isolation::kNone;
  run.listing = is_real ? RunOutputs::Listing::kByTime : RunOutputs::Listing::kByView;
  const std::set<fs::path> open = is_real && !files.empty() ? files_still_open() : std::set<fs::path>();
  for (const auto& [path, place, time, bytes] : files) {
    const std::string name = is_within(path, working_folder_) ? path.lexically_relative(working_folder_) : path;
    if (kNoResult.found_in(name) || open.contains(path) || run.files.size() >= kMostFiles) continue;
    WrittenFile& file = run.files.emplace_back(WrittenFile{name, bytes});
    if (bytes > bytes_left) continue;
    bytes_left -= bytes;
    try {
      const std::string content = read_file(place);
      const std::string_view added = added_part(path, content);
      file = digest(name, added, added.size() <= std::min(kLargestText, text_left));
      text_left -= file.text ? added.size() : 0;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it stays listed as unread.
    }
  }
}

}  // namespace hotwarp::experiment
