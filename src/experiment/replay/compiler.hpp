// Compiles a kernel's file to a cubin, as nearly as can be known in the way that the user's build did.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "experiment/build_flags.hpp"
#include "store/recordings.hpp"

namespace hotwarp::experiment {

struct Compiled {
  std::string code;  // Empty if it failed.
  std::string error = {};
  bool is_launcher = false;
  // Only Triton gives these.
  std::string symbol = {};
  std::optional<std::uint32_t> threads = {}, shared_bytes = {};
  std::string launchers_cubin = {};  // Its `code` is a library for the host, which holds this.
};

// A compiler writes only within that folder.
struct Workplace {
  std::string folder;
  double longest_s;
};

// With this flag, what is compiled has yet to be linked.
constexpr const char* kRelocatable = "-rdc=true";

// What nvcc takes for the main file of a launcher.
constexpr const char* kLauncherUnit = "shim.cu";

// The architecture and the options of ptxas, as the cubin names them.
Flags flags_in_cubin(std::string_view cubin);

// Whether it defines the host function `hotwarp_launch`.
bool holds_launcher(const std::string& file);

// These throw Error if there is no nvcc.
Compiled compile(const std::string& file, const Flags& flags, const Workplace& place);
Compiled compile_launcher(const std::string& file, Flags flags, const Workplace& place);
// One kernel with what it calls. Variables that none of the objects defines are as in the recorded cubin.
Compiled link(const std::vector<Compiled>& objects, const std::string& symbol, std::string_view recorded,
              const Workplace& place);
// With the program's own Python. Each setting is "NAME=VALUE".
Compiled compile_triton(const std::string& file, const std::string& note, const Flags& settings,
                        const Workplace& place);

}  // namespace hotwarp::experiment
