// What the program gave to one of the driver's functions that launch a kernel.
#pragma once

#include <optional>

#include "inject/replay/driver.hpp"
#include "inject/replay/recorded_launch.hpp"

namespace hotwarp::trace {

struct LaunchCall {
  CUfunction function;
  std::array<std::uint32_t, 6> shape;
  std::uint32_t shared_bytes;
  void **arguments, **extra;
  std::vector<recording::Attribute> attributes = {};
};

template <class Config>
LaunchCall call_with(CUfunction function, const Config& given, void** arguments, void** extra) {
  return {function,
          {given.gridDimX, given.gridDimY, given.gridDimZ, given.blockDimX, given.blockDimY, given.blockDimZ},
          given.sharedMemBytes,
          arguments,
          extra};
}

// Nothing for the functions of CUDA's first years, and for a launch on several GPUs.
std::optional<LaunchCall> read_launch_call(std::string_view name, const void* parameters);

// It loads the module, if that has been put off. Null if the handle is no kernel's.
CUmodule module_of(const LaunchCall& call);

std::string arguments_of(const LaunchCall& call);

// Of a CUfunction or a CUkernel. The driver cannot be asked for it.
void note_cache_preference(const void* kernel, CUfunc_cache preference);

// Fills in all but the symbol and the memory. Throws recording::Obstacle.
void describe_launch(const LaunchCall& call, recording::Launch& launch);

}  // namespace hotwarp::trace
