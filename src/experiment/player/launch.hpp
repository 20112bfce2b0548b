// One recorded launch in the player: first the original, which must earn its trust, and then others in its place.
#pragma once

#include "compare/results/buffers.hpp"
#include "experiment/player/arguments.hpp"
#include "experiment/player/kernel_variant.hpp"
#include "experiment/player/player.hpp"
#include "inject/replay/protocol.hpp"
#include "store/recordings.hpp"

namespace hotwarp::experiment {

constexpr const char* kReachesFurther =
    "it reaches past the part of a large allocation that was recorded; `profile --kernel` records more";

// What can fail throws PlayerFailure. The next call then starts another player.
class ReplayedLaunch {
 public:
  static constexpr std::size_t kOriginal = 0;

  ReplayedLaunch(Player& player, std::string folder, store::RecordedLaunch& facts, const KernelSource& source);

  // Runs the original, and throws unless that gives the recorded outputs.
  void prove();
  // Where the original writes outside its arrays, if it does.
  std::string stray_write() const;
  // After the proof, these come before a variant is checked and before anything is timed.
  void prepare_checks();
  void choose_lead_up();
  std::size_t add(const KernelVariant& variant);
  bool keeps_shape(const KernelVariant& variant) const { return variant.shape_for(launch_) == recorded_shape(launch_); }
  Results check(std::size_t slot, std::optional<double> tolerance);
  // The median of a few launches.
  double time_ns(std::size_t slot);

 private:
  std::vector<double> ask(std::size_t slot, const std::string& command, double launches);
  recording::Image run(std::size_t slot, const std::vector<compare::Buffer>& buffers, std::uint64_t& stray);
  std::vector<std::uint64_t> find_outputs();

  // The launch with these buffers zeroed or not, and what the original then leaves.
  struct Input {
    std::vector<compare::Buffer> buffers;
    std::vector<recording::Image> originals = {};
    std::uint64_t stray = 0;
  };
  void run_original(Input& input);

  Player& player_;
  std::string folder_;
  store::RecordedLaunch& facts_;
  recording::Launch launch_;
  recording::Image before_, after_;
  std::vector<Input> inputs_;
  std::vector<std::string> loads_;  // By slot.
  std::vector<bool> is_loaded_;
  recording::LeadUp lead_up_ = {};
};

}  // namespace hotwarp::experiment
