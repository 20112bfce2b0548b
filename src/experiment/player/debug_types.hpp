// What a kernel's pointers point to, from the host's debug information. A struct's fields are known only there.
#pragma once

#include "compare/results/buffers.hpp"

namespace hotwarp::experiment {

struct TypedPointer {
  std::size_t parameter;
  std::uint64_t offset;    // Within that.
  compare::Buffer buffer;  // Its name is the way from the parameter to it: ".mesh.x".
};

// Empty if the program does not hold the kernel, or was built without -g. `unit` may be empty, which is slower.
std::vector<TypedPointer> read_typed_pointers(const std::string& program, const std::string& unit,
                                              const std::string& symbol);

}  // namespace hotwarp::experiment
