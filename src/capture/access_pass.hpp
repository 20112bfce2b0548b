// Runs the hot kernels once more, patched to record what they touch.
#pragma once

#include <future>
#include <map>
#include <vector>

#include "capture/counter_plan.hpp"
#include "capture/replays.hpp"
#include "capture/timeline/pass.hpp"

namespace hotwarp::capture {

constexpr const char* kPatchingRemedy =
    "Install the CUDA toolkit or set CUDA_HOME, or `pip install nvidia-cuda-nvcc nvidia-cuda-sanitizer-api`.";

class AccessPass {
 public:
  // Begins to compile the probe, which takes about as long as ncu does.
  AccessPass(Session& session, const TracedRun& first_run);

  // The others take a run of the program. A failure becomes a notice, since the other passes still have an answer.
  void collect(const std::vector<PlayedLaunch>& replayed, const std::vector<ChosenLaunch>& others);

 private:
  void inject(const Pass& pass, const std::string& wanted, ProcessSpec& spec) const;
  void replay(const std::vector<PlayedLaunch>& launches);
  void run_program(const std::vector<ChosenLaunch>& launches);
  // Returns null if the probe left nothing of it.
  AccessedLaunch* read(const Pass& pass, std::size_t index, const ChosenLaunch& chosen);
  void warn_of_gaps();

  Session& session_;
  const TracedRun& first_run_;
  TemporaryFolder build_;
  std::future<void> is_built_;
  std::vector<AccessedLaunch> found_;
  std::map<std::string, std::vector<std::string>> missed_;  // Kernels' names, by the reason.
  std::vector<std::string> partly_seen_;
};

}  // namespace hotwarp::capture
