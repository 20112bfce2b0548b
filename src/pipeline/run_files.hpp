// Which files make up a run.
#pragma once

#include <string>
#include <vector>

#include "import/options.hpp"
#include "model/runs/profile.hpp"
#include "result/replay.hpp"

namespace hotwarp::pipeline {

// The files of one run, each once, and what its folders' manifests know.
struct RunFiles {
  std::vector<std::string> paths;
  Profile facts;
  std::vector<ReplayedKernel> tried = {};  // Each variant is named after the fix that it makes.
};
RunFiles list_run(const std::vector<std::string>& paths);

// The files and folders of one run, together.
Profile load_profile(const std::vector<std::string>& paths, const import::ImportOptions& options);

}  // namespace hotwarp::pipeline
