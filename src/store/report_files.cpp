#include "store/report_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <list>
#include <map>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/system/draft.hpp"
#include "base/system/files.hpp"
#include "base/system/signals.hpp"
#include "base/text.hpp"
#include "store/own_files.hpp"

namespace hotwarp::store {

namespace {

namespace fs = std::filesystem;

// Each line after it is "CHECKSUM STEM NAME".
constexpr std::string_view kReportListSchema = "hotwarp.files/1\n";

std::string checksum_of(std::string_view content) {
  return strf("{:08x}-{}", crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size()), content.size());
}

// Keeps another hotwarp from meeting the files of one report with the list of another, where the file system can.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder) : descriptor_(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
    flock(descriptor_, LOCK_EX);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { close(descriptor_); }

 private:
  int descriptor_;
};

class ReportList {
 public:
  explicit ReportList(fs::path folder) : folder_(std::move(folder)) {
    check_is_no_stream(path());
    const std::string text = holds_content(path()) ? read_small_file(path()) : "";
    if (!text.starts_with(kReportListSchema)) return;
    for (const std::string_view line : split(text, '\n')) {
      const auto words = split(line, ' ');
      if (words.size() == 3) entries_[std::string(words[2])] = {std::string(words[0]), std::string(words[1])};
    }
  }

  std::string path() const { return folder_ / kReportListName; }

  bool owns(const std::string& name) const {
    constexpr std::uintmax_t kLargestReportBytes = std::uintmax_t{1} << 30U;
    const fs::path file = folder_ / name;
    std::error_code ignored;
    return entries_.contains(name) && fs::file_size(file, ignored) <= kLargestReportBytes &&
           entries_.at(name).checksum == checksum_of(read_file(file));
  }

  void check_free(const std::string& name, const std::vector<std::string>& inputs) const {
    const std::string file = folder_ / name;
    check_is_no_input(file, inputs);
    check_is_no_stream(file);
    if (std::error_code ignored; !fs::is_directory(file, ignored) && (!holds_content(file) || owns(name))) return;
    throw Error(
        strf("{} is in the way, and {}", file,
             entries_.contains(name) ? "has changed since hotwarp wrote it" : "is not a report that hotwarp wrote"),
        "Move or delete it, or choose another place for the output.");
  }

  // Our files from earlier reports of this stem. A chart that the user has renamed is theirs.
  std::vector<std::string> earlier_files(std::string_view stem) const {
    std::vector<std::string> names;
    for (const auto& file : fs::directory_iterator(folder_)) {
      const std::string name = file.path().filename();
      if (entries_.contains(name) && entries_.at(name).stem == stem && owns(name)) names.push_back(name);
    }
    return names;
  }

  void add(const ReportFile& file, std::string_view stem) {
    entries_[file.name] = {checksum_of(file.content), std::string(stem)};
  }
  void forget(const std::string& name) { entries_.erase(name); }

  std::string text() const {
    std::string lines(kReportListSchema);
    for (const auto& [name, entry] : entries_) lines += strf("{} {} {}\n", entry.checksum, entry.stem, name);
    return lines;
  }

 private:
  struct Entry {
    std::string checksum, stem;
  };

  fs::path folder_;
  std::map<std::string, Entry> entries_;
};

}  // namespace

bool is_own_report(const std::string& path) {
  return ReportList(fs::path(path).parent_path()).owns(fs::path(path).filename());
}

void check_report_place(const ReportPlace& place, const std::vector<std::string>& names) {
  make_folder(place.folder);
  check_writable_folder(place.folder);
  const FolderLock lock(place.folder);
  const ReportList list(place.folder);
  for (const std::string& name : names) list.check_free(name, place.inputs);
}

std::vector<std::string> write_report(const ReportPlace& place, std::string_view stem,
                                      const std::vector<ReportFile>& files) {
  make_folder(place.folder);
  const fs::path folder = place.folder;
  const FolderLock lock(folder);
  ReportList list(folder);
  std::vector<std::string> stale = list.earlier_files(stem), written;
  std::list<Draft> drafts;
  const auto draft = [&](const std::string& name, std::string_view content) {
    drafts.emplace_back(folder / name).write(content);
    drafts.back().close();
    written.push_back(name);
    std::erase(stale, name);
  };
  for (const ReportFile& file : files) {
    try {
      list.check_free(file.name, place.inputs);
    } catch (const Error& error) {
      if (!place.may_leave_out) throw;
      print_message(strf("Note: {}, so that file was not written.", error.what()));
      continue;
    }
    draft(file.name, file.content);
    list.add(file, stem);
  }
  for (const std::string& name : stale) list.forget(name);
  draft(std::string(kReportListName), list.text());

  const InterruptHold hold;
  for (Draft& one : drafts) one.commit();
  for (const std::string& name : stale) fs::remove(folder / name);
  return written;
}

}  // namespace hotwarp::store
