// Divides a recorded launch's memory into buffers, at the addresses that its arguments hold.
#pragma once

#include "experiment/player/debug_types.hpp"
#include "store/recordings.hpp"

namespace hotwarp::experiment {

struct KernelSource {
  std::string text;  // Of all its files.
  std::vector<TypedPointer> pointers = {};
  std::vector<std::string> names = {};  // Of its first parameters, if its compiler gave them.
};

KernelSource source_of(const store::Recording& recording, const store::RecordedKernel& kernel);

// The types are from debug information or else the kernel's symbol, and the names from its definition.
std::vector<compare::Buffer> find_buffers(const recording::Launch& launch, const KernelSource& source);

// "past the end of `y`", for an address outside all of them.
std::string place_of_stray(std::uint64_t address, const recording::Launch& launch,
                           const std::vector<compare::Buffer>& buffers);

}  // namespace hotwarp::experiment
