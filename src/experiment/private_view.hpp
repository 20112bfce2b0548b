// A program runs for real at most once. Every other run works in a private view of the files, which is thrown away.
#pragma once

#include <memory>
#include <optional>

#include "experiment/guarded_copy.hpp"
#include "experiment/overlay.hpp"

namespace hotwarp::experiment {

enum class Isolation { kNone, kCopy, kOverlay };

struct IsolationOffer {
  Isolation best;
  std::string obstacle = {};  // Why it is no better.
};

// What this machine allows, found by trying once.
const IsolationOffer& offered_isolation();

// For the end of a message about a run that failed in a view.
std::string in_place_hint(Isolation isolation);

class PrivateView {
 public:
  // Writes to the `shared` folders, to /dev/shm and to compilers' caches are real. Only an overlay can begin with
  // `changes`. With kNone, all writes are real. Throws Error.
  PrivateView(Isolation isolation, const std::string& working_folder, const std::vector<std::string>& shared,
              const FileChanges* changes = nullptr);

  Isolation isolation() const { return overlay_ ? Isolation::kOverlay : copy_ ? Isolation::kCopy : Isolation::kNone; }
  // The same process, in the view.
  ProcessSpec enclose(ProcessSpec spec) const;
  // Of a file that the program named.
  std::string real_path(const std::string& path) const;
  // Only of an overlay.
  std::unique_ptr<FileChanges> keep_changes() const;
  // Where to look for what the program wrote. Without an overlay, they also hold what was there before.
  std::vector<ViewFolder> written_folders(const std::string& working_folder) const;

 private:
  void bar_remote_launchers() const;

  std::optional<TemporaryFolder> scratch_;
  std::optional<Overlay> overlay_;
  std::optional<GuardedCopy> copy_;
};

// Makes the folder in which torch.compile keeps its work, so that views share it.
void make_inductor_cache();

}  // namespace hotwarp::experiment
