// The machine code of the functions in a cubin.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/kernels/sass.hpp"

namespace hotwarp::import::cubin {

struct MachineCode {
  int architecture = 0;  // 0 if there is no cubin, or it is older than Volta.
  bool is_debug_build = false;
  std::map<std::string, std::vector<Sass>, std::less<>> functions = {};  // By symbol.
  std::string options = {};               // The tools that made it, with their options, as it says itself.
  std::vector<std::string> kernels = {};  // Under -G or -rdc, the other functions are what these call.

  // From files that were compiled with -rdc and without -dlto.
  bool is_linked() const;
};

MachineCode read_machine_code(std::string_view cubin);

}  // namespace hotwarp::import::cubin
