// Compiles a kernel's file to a cubin, as nearly as can be known in the way that the user's build did.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/recordings.hpp"

namespace hotwarp::experiment {

using Flags = std::vector<std::string>;

struct Compiled {
  std::string cubin;  // Empty if it failed.
  std::string error = {};
};

// Those that bear on the device's code, with absolute paths.
Flags device_flags(const Flags& words);
// The same, from the compile_commands.json near the unit or the program.
std::optional<Flags> flags_of_build(const std::string& unit, const std::string& program);
// The architecture and the options of ptxas, as the cubin names them.
Flags flags_in_cubin(std::string_view cubin);

// It writes only within `work`. Throws Error if there is no nvcc.
Compiled compile(const std::string& file, const Flags& flags, const std::string& work);

}  // namespace hotwarp::experiment
