// hotwarp.json, which says what a result folder holds. Only what it lists is read.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/runs/profile.hpp"

namespace hotwarp::store {

constexpr std::string_view kManifestName = "hotwarp.json";

struct ManifestFile {
  // Logs and reports are for people, and are not read back.
  enum class Role {
    kTimeline,
    kCounters,
    kAccesses,
    kSanitizer,
    kTimers,
    kBenchmark,
    kTrials,
    kOutputs,
    kReplay,
    kLog,
    kReport
  };

  std::string path;  // Relative to the folder, and inside it.
  Role role = Role::kLog;
  std::optional<std::int64_t> rank = {};
  std::optional<std::int64_t> repeat = {};  // Which of several runs of the program wrote it, from 1.

  bool is_input() const { return role != Role::kLog && role != Role::kReport; }
};

struct Manifest {
  std::string command;  // The one that made the folder: "profile", "run" or "try".
  std::vector<ManifestFile> files = {};
  Environment environment = {};
  WallTimes wall = {};
  Notices notices = {};        // Repeated by every report of the folder.
  std::string recording = {};  // Its id, if launches were recorded.
};

// Nothing if the folder has no manifest. Throws Error if it is damaged, too new, or names a path outside the folder.
std::optional<Manifest> read_manifest(const std::string& folder);
// Also makes it private, and the files that it lists, since the folder may be one that the user made for all to read.
void write_manifest(const std::string& folder, const Manifest& manifest);

}  // namespace hotwarp::store
