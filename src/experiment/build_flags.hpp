// The flags that the user's build gives to nvcc.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hotwarp::experiment {

using Flags = std::vector<std::string>;

// Those that bear on the device's code, with absolute paths.
Flags device_flags(const Flags& words);
// The same, from the compile_commands.json near the unit or the program.
std::optional<Flags> flags_of_build(const std::string& unit, const std::string& program);

}  // namespace hotwarp::experiment
