// Recorded launches hold the user's data, so they lie outside the result folders, which people share. Each recording is
// a private folder: recording.json, a folder for each launch, `sources`, which mirrors the kernels' files, and
// `objects`, which `replay` has compiled from those and may link again.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hotwarp::store {

struct RecordedLaunch {
  std::string folder;
  double weight = 0;      // How many of the program's launches it stands for.
  double program_ns = 0;  // Its own time there, or else their median.
  // Once a replay has found them: the buffers that the launch writes without reading, by their offsets.
  std::optional<std::vector<std::uint64_t>> outputs = {};
};

struct RecordedKernel {
  std::string name, symbol;
  std::vector<RecordedLaunch> launches = {};
  std::string why_not = {};  // If there are none.
  std::string unit = {};     // The file that the compiler was given, if that is known.
  std::vector<std::string> sources = {};
  std::string triton_note = {};  // A file of the recording, which says how Triton compiled the unit.
  // Once a replay has found them: the flags with which the unit gives the recorded code.
  std::optional<std::vector<std::string>> exact_flags = {};
  std::vector<std::string> include_folders = {};  // Where its sources were found, if not beside what includes them.
  std::vector<std::string> linked_units = {};     // Under -rdc, the other files whose functions it calls.
};

struct Recording {
  std::string id, result = {};
  std::string program = {};  // Its path, near which its build may be described.
  bool is_kept = false;
  std::vector<RecordedKernel> kernels = {};

  std::string folder() const;
  std::string folder_of(const RecordedLaunch& launch) const { return folder() + "/" + launch.folder; }
  std::vector<std::string> launch_folders() const;
  std::string copy_of(const std::string& source) const { return folder() + "/sources" + source; }
};

// HOTWARP_RECORDINGS, or else a folder in the user's cache.
std::string recordings_folder();

// Makes its folder. It is listed once it is saved.
Recording new_recording();
void save_recording(const Recording& recording);
// Nothing if it is gone. Throws Error if it is damaged or too new.
std::optional<Recording> read_recording(const std::string& id);
void delete_recording(const Recording& recording);

// The id that a result folder names, if it can be read.
std::string recording_in(const std::string& result);
// When a result replaces another. The earlier recording goes with it, unless it is kept or is a copied folder's too.
void hand_over_result(const std::string& earlier_id, const std::string& id, const std::string& result);

struct ListedRecording {
  Recording recording;
  std::uint64_t bytes;
  double unused_s;
};

// The last to be used comes first. Those that cannot be read are left out.
std::vector<ListedRecording> list_recordings();
// Deletes those that are old, or past the limit on size, but for the newest and those that are kept.
void prune_recordings();

}  // namespace hotwarp::store
