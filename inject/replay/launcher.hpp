// The user's host function that launches kernels in a recorded one's place. launcher_shim.cu makes it callable.
#pragma once

#include "inject/replay/driver.hpp"
#include "inject/replay/recorded_launch.hpp"

namespace hotwarp::recording {

// All of this throws Obstacle.
class Launcher {
 public:
  explicit Launcher(const std::string& library);

  CUmodule module() const;
  std::vector<std::uint64_t> parameter_bytes() const;
  // Calls it once, and keeps its work as a graph, so that no time passes between its launches.
  CUgraphExec capture(void** arguments) const;

 private:
  template <class Function>
  Function* find(const char* name) const;

  void* library_;
};

}  // namespace hotwarp::recording
