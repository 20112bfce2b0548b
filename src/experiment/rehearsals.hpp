// Short runs of a PyTorch program that show the data of its first steps, from one seed and without dropout.
#pragma once

#include <functional>

#include "experiment/hook.hpp"
#include "experiment/private_view.hpp"

namespace hotwarp::experiment {

// One side, as it is to be run.
struct Rehearsal {
  ProcessSpec program;
  std::vector<std::string> switches = {};
  const FileChanges* build = nullptr;
  Outputs& outputs;
};

// Runs what the judge lacks for these two: each of them, and the baseline with its weights moved by the rounding of
// the coarser one. It needs a private view. A run that fails or shows nothing only leaves the judge without data.
void rehearse(const Rehearsal& baseline, const Rehearsal& candidate);

}  // namespace hotwarp::experiment
