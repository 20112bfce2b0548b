#include "store/recordings.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <random>

#include "base/pattern.hpp"
#include "store/manifest.hpp"
#include "store/records.hpp"

namespace hotwarp::store {

void visit_fields(Is<RecordedLaunch> auto& it, auto field) {
  field("folder", it.folder)("weight", it.weight)("program_ns", it.program_ns)("outputs", it.outputs);
}

void visit_fields(Is<RecordedKernel> auto& it, auto field) {
  field("name", it.name)("symbol", it.symbol)("launches", it.launches)("why_not", it.why_not)("unit", it.unit);
  field("sources", it.sources)("triton_note", it.triton_note)("exact_flags", it.exact_flags);
  field("include_folders", it.include_folders)("linked_units", it.linked_units);
}

void visit_fields(Is<Recording> auto& it, auto field) {
  field("result", it.result)("program", it.program)("is_kept", it.is_kept)("kernels", it.kernels);
}

namespace {

constexpr std::string_view kRecordingSchema = "hotwarp.recording/1";

std::string description_of(const Recording& recording) { return recording.folder() + "/recording.json"; }

std::uint64_t bytes_on_disk(const std::string& folder) {
  constexpr std::uint64_t kBlockBytes = 512;
  std::uint64_t bytes = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, ignored)) {
    if (struct stat facts = {}; lstat(entry.path().c_str(), &facts) == 0) bytes += kBlockBytes * facts.st_blocks;
  }
  return bytes;
}

}  // namespace

std::string Recording::folder() const { return strf("{}/{}", recordings_folder(), id); }

std::vector<std::string> Recording::launch_folders() const {
  std::vector<std::string> folders;
  for (const RecordedKernel& kernel : kernels) {
    for (const RecordedLaunch& launch : kernel.launches) folders.push_back(folder_of(launch));
  }
  return folders;
}

std::string recordings_folder() {
  const std::string chosen = environment_variable("HOTWARP_RECORDINGS").value_or("");
  const std::string home = environment_variable("HOME").value_or("");
  if (chosen.empty() && home.empty()) throw Error("HOME is not set", "Set HOTWARP_RECORDINGS to a folder of your own.");
  return std::filesystem::absolute(chosen.empty() ? home + "/.cache/hotwarp/recordings" : chosen);
}

Recording new_recording() {
  std::random_device random;
  Recording recording{strf("{:08x}{:04x}", random(), random() & 0xFFFFU)};
  std::error_code ignored;
  std::filesystem::create_directories(recordings_folder(), ignored);
  if (mkdir(recording.folder().c_str(), 0700) != 0)
    throw Error(strf("cannot write to {}: {}", recordings_folder(), std::strerror(errno)),
                "Set HOTWARP_RECORDINGS to a folder of your own.");
  return recording;
}

void save_recording(const Recording& recording) {
  JsonWriter json;
  json.value([&] { visit_fields(recording, FieldWriter{json.field("schema", kRecordingSchema)}); });
  write_file_atomically(description_of(recording), json.finish());
}

std::optional<Recording> read_recording(const std::string& id) {
  static const Pattern kId("^[0-9a-f]{12}$");
  const std::string path = description_of({id});
  if (std::error_code ignored; !kId.found_in(id) || !std::filesystem::exists(path, ignored)) return std::nullopt;
  auto recording = read_versioned<Recording>(path, kRecordingSchema, "a recording", "Profile the program again.");
  recording.id = id;
  return recording;
}

void delete_recording(const Recording& recording) { remove_tree(recording.folder()); }

std::string recording_in(const std::string& result) try {
  return read_manifest(result).value_or(Manifest()).recording;
} catch (const Error&) {
  return "";
}

void hand_over_result(const std::string& earlier_id, const std::string& id, const std::string& result) {
  if (earlier_id.empty() && id.empty()) return;
  for (ListedRecording& listed : list_recordings()) {
    Recording& one = listed.recording;
    if (one.id == earlier_id && one.result == result && !one.is_kept) delete_recording(one);
    if (one.id == id) one.result = result, save_recording(one);
  }
}

std::vector<ListedRecording> list_recordings() {
  std::vector<ListedRecording> all;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(recordings_folder(), ignored)) {
    try {
      std::optional<Recording> one = read_recording(entry.path().filename());
      if (!one) continue;
      const auto unused =
          std::chrono::file_clock::now() - std::filesystem::last_write_time(description_of(*one), ignored);
      all.push_back({*std::move(one), bytes_on_disk(entry.path()), std::chrono::duration<double>(unused).count()});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it may be a newer hotwarp's, which will see to it.
    }
  }
  std::ranges::sort(all, {}, &ListedRecording::unused_s);
  return all;
}

void prune_recordings() {
  // A week's work on a kernel, and room for two of the largest recordings that `profile` makes unasked.
  constexpr double kOldS = 7 * 24 * 3600;
  constexpr std::uint64_t kMostBytes = 20'000'000'000;
  std::uint64_t bytes = 0;
  for (const ListedRecording& one : list_recordings()) {
    if (one.recording.is_kept) continue;
    if (one.unused_s > kOldS || (bytes > 0 && bytes + one.bytes > kMostBytes)) {
      delete_recording(one.recording);
    } else {
      bytes += one.bytes;
    }
  }
}

}  // namespace hotwarp::store
