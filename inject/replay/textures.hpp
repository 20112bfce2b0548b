#pragma once

#include "inject/replay/driver.hpp"
#include "inject/replay/recorded_launch.hpp"

namespace hotwarp::recording {

// Makes them again with the handles that they had, so that no argument has to change. Throws Obstacle.
class Textures {
 public:
  explicit Textures(const std::vector<Texture>& textures);
  Textures(const Textures&) = delete;
  Textures& operator=(const Textures&) = delete;
  ~Textures();

 private:
  std::vector<CUtexObject> handles_;
  std::vector<CUarray> arrays_;
};

}  // namespace hotwarp::recording
