// Builds a second root in which every write to a disk goes to a layer of our own, or else fails.
#pragma once

#include <string>
#include <vector>

namespace hotwarp::experiment {

// All paths are canonical.
struct ViewPlaces {
  std::string working_folder;
  std::vector<std::string> shared = {};  // Writes there are real.
};

// A folder as the program names it, and the place where what is written to it can be read.
struct ViewFolder {
  std::string path, place;
};

bool is_within(const std::string& path, const std::string& folder);

// Only for a process with a mount namespace of its own, in which it makes `scratch`/root. Each folder in
// `scratch`/layers then has a file `place`, and in `upper` what is written there. Throws Error.
void mount_view(const std::string& scratch, const ViewPlaces& places, bool is_in_user_namespace);

}  // namespace hotwarp::experiment
