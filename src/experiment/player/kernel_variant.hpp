// What runs in a recorded kernel's place.
#pragma once

#include <map>

#include "inject/replay/recorded_launch.hpp"
#include "model/basics.hpp"

namespace hotwarp::experiment {

struct KernelVariant {
  std::string name = {};
  std::string code = {}, symbol = {};
  std::optional<Dim3> grid = {}, block = {};
  std::map<std::string, std::string> macros = {};
  std::string error = {};            // Why there is no code.
  bool is_as_recorded = false;       // Its machine code is.
  bool has_other_data = false;       // The initial values of its variables.
  bool is_launcher = false;          // Its code is then a library for the host.
  bool has_cache_preference = true;  // The recorded one, if there was any.
  // Triton's compiler gives these, and the grid then stays as it was.
  std::optional<std::uint32_t> threads = {}, shared_bytes = {};
  std::map<std::string, std::string> renamed_variables = {};  // From the recorded symbols to its own.

  LaunchShape shape_for(const recording::Launch& launch) const;
};

LaunchShape recorded_shape(const recording::Launch& launch);

// Throws PlayerFailure if it is damaged.
recording::Launch read_launch(const std::string& folder);
KernelVariant original_of(const std::string& folder, const recording::Launch& launch);

// Writes its code into `work`, and returns the command that has the player load it.
std::string load_command(std::size_t slot, const KernelVariant& variant, const recording::Launch& launch,
                         const std::string& work);
// For a file in the player's folder.
std::string new_file_name();

}  // namespace hotwarp::experiment
