// The recorded launches that a later pass can run on, in place of the program.
#pragma once

#include <span>

#include "capture/timeline/timeline_pass.hpp"
#include "experiment/player/kernel_variant.hpp"
#include "experiment/player/player.hpp"

namespace hotwarp::capture {

struct PlayedLaunch {
  std::string folder;
  recording::Launch launch;
  KernelLaunch kernel;
  Nanos duration_ns = 0;
  std::string stray_write = {};                           // As in "past the end of `y`".
  std::optional<experiment::KernelVariant> variant = {};  // To launch in the original's place.
};

PlayedLaunch as_played(const std::string& folder, Nanos duration_ns, std::optional<experiment::KernelVariant> variant);

// A launch is offered only once it has given its outputs again.
class Replays {
 public:
  Replays(Session& session, const TracedRun& first_run);

  // Null if there is none of that kernel and shape. With `is_next`, the launch that came just after that one.
  const PlayedLaunch* find(const KernelLaunch& kernel, bool is_next = false);
  std::vector<PlayedLaunch> all();
  // Gives the GPU back, so that a tool has it alone.
  void stop_player() { player_.reset(); }

 private:
  PlayedLaunch* proved(store::RecordedKernel& kernel, store::RecordedLaunch& facts);

  Session& session_;
  bool is_of_a_part_;
  store::Recording recording_;
  std::map<std::string, std::optional<PlayedLaunch>> tried_;  // By folder.
  std::optional<TemporaryFolder> work_;
  std::optional<experiment::Player> player_;
};

// The player under a tool, launching each of those once. `work` is as for a Player.
ProcessSpec player_under(std::vector<std::string> tool, std::span<const PlayedLaunch> launches,
                         const std::string& work);

}  // namespace hotwarp::capture
