#pragma once

#include "inject/replay/recorded_launch.hpp"

namespace hotwarp::recording {

// Makes them again with the handles that they had, so that no argument has to change. Throws Obstacle.
void create_textures(const std::vector<Texture>& textures);

}  // namespace hotwarp::recording
