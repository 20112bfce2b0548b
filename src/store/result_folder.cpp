#include "store/result_folder.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <vector>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/console.hpp"
#include "base/system/files.hpp"
#include "base/system/signals.hpp"
#include "store/own_files.hpp"
#include "store/report_files.hpp"

namespace hotwarp::store {

namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaultResults = "hotwarp-results";

// A link may lead elsewhere, and a file may stand where a folder is needed.
bool has_plain_parents(const fs::path& folder, const fs::path& name) {
  for (fs::path parent = name.parent_path(); !parent.empty(); parent = parent.parent_path()) {
    const fs::file_status status = fs::symlink_status(folder / parent);
    if (fs::exists(status) && !fs::is_directory(status)) return false;
  }
  return true;
}

// The user may have edited a report since, and a program may write a benchmark.json of its own.
bool is_as_we_left_it(const fs::path& path, ManifestFile::Role role) {
  if (!fs::is_regular_file(path)) return !fs::exists(path);
  if (path.filename() == "benchmark.json") return own_kind(path) == OwnFile::kBenchmark;
  return role != ManifestFile::Role::kReport || path.extension() == ".json" || path.filename() == kReportListName ||
         is_own_report(path);
}

std::set<fs::path> files_of_earlier_result(const fs::path& folder) {
  std::optional<Manifest> manifest;
  try {
    manifest = read_manifest(folder);
  } catch (const Error&) {
    return {};  // It was sound before the work, so this one is the program's.
  }
  if (!manifest) return {};
  std::set<fs::path> names{kManifestName}, needed_lists;
  for (const ManifestFile& file : manifest->files) {
    const fs::path name = fs::path(file.path).lexically_normal();
    if (!has_plain_parents(folder, name)) continue;
    if (is_as_we_left_it(folder / name, file.role)) {
      names.insert(name);
    } else {
      needed_lists.insert(name.parent_path() / kReportListName);  // It shows that the file was edited.
    }
  }
  for (const fs::path& list : needed_lists) names.erase(list);
  return names;
}

// A folder that the user made keeps its mode.
void make_private_folder(const std::string& path) {
  std::error_code ignored;
  if (path.empty() || fs::is_directory(path, ignored)) return;
  make_folder(path);
  make_private(path);
}

void remove_with_emptied_parents(const fs::path& folder, fs::path name) {
  std::error_code not_empty;
  while (!name.empty() && fs::remove(folder / name, not_empty)) name = name.parent_path();
}

}  // namespace

void check_result_folder(const std::string& wanted, bool overwrite) {
  make_private_folder(wanted);
  check_writable_folder(wanted.empty() ? kDefaultResults : wanted);
  if (wanted.empty() || fs::is_empty(wanted)) return;
  if (!read_manifest(wanted)) throw Error(strf("{} holds other files", wanted), "Give --output a new or empty folder.");
  if (!overwrite) {
    throw Error(strf("{} holds an earlier result", wanted), "Choose another --output, or replace it with --overwrite.");
  }
}

std::string make_result_folder(const std::string& wanted, const std::string& name) {
  make_private_folder(wanted);
  if (!wanted.empty()) return wanted;
  return make_numbered_folder(kDefaultResults, Pattern(R"([^\w.+-]+)").replace_all(name, "_").substr(0, 64));
}

std::string make_numbered_folder(const std::string& parent, const std::string& stem) {
  make_folder(parent);
  for (int number = 1;; ++number) {
    std::string path = strf("{}/{}-{}", parent, stem, number);
    std::error_code error;
    if (fs::create_directory(path, error)) {
      make_private(path);
      return path;
    }
    if (error && error != std::errc::file_exists) {
      throw Error(strf("cannot make {}: {}", path, error.message()), "Choose another place with --output.");
    }
  }
}

std::string install_result(const std::string& draft, const std::string& folder, bool overwrite, Manifest& manifest) {
  const InterruptHold hold;
  fs::path place = folder;
  std::set<fs::path> earlier = overwrite ? files_of_earlier_result(place) : std::set<fs::path>();
  const auto is_taken = [&](const ManifestFile& file) {
    const fs::path path = place / file.path;
    return !has_plain_parents(place, file.path) ||
           (fs::exists(fs::symlink_status(path)) && !earlier.contains(file.path) &&
            path.filename() != kReportListName && !(overwrite && is_own_report(path)));
  };
  std::vector<ManifestFile> files = manifest.files;
  std::erase_if(files, [&](const ManifestFile& file) { return !fs::exists(fs::path(draft) / file.path); });
  files.push_back({std::string(kManifestName), ManifestFile::Role::kBenchmark});  // Last, since it announces the rest.
  const auto blocked = std::find_if(files.begin(), files.end(), [&](const ManifestFile& file) {
    return (file.is_input() || file.path.starts_with("baseline/")) && is_taken(file);
  });
  if (blocked != files.end()) {
    place = make_numbered_folder(folder, "result");
    earlier.clear();
    print_message(
        strf("Note: {}/{} already exists, so the result was saved in {}.", folder, blocked->path, place.string()));
  }
  std::erase_if(files, [&](const ManifestFile& file) {
    if (!is_taken(file)) return false;
    print_message(strf("Note: {}/{} already exists, so that file of the result was not saved.", folder, file.path));
    return true;
  });
  manifest.files.assign(files.begin(), files.end() - 1);
  write_manifest(draft, manifest);

  // All that needs room on the disk comes before the first file is replaced.
  for (const ManifestFile& file : files) make_private_folder((place / file.path).parent_path());
  for (const ManifestFile& file : files) {
    fs::rename(fs::path(draft) / file.path, place / file.path);
    earlier.erase(file.path);
  }
  for (const fs::path& name : earlier) remove_with_emptied_parents(place, name);
  fs::remove_all(draft);
  return place;
}

}  // namespace hotwarp::store
