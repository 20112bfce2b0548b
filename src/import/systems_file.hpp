// systems.json, which libuipc's engine writes into its workspace.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/runs/profile.hpp"
#include "model/systems.hpp"

namespace hotwarp::import {

// `path` is the file or its folder. Throws Error unless it lists at least one system.
std::vector<System> read_systems(const std::string& path);

// The file in the workspace that a benchmark.json beside the inputs names, or else beside the inputs themselves.
std::optional<std::string> find_systems_file(const std::vector<Input>& inputs);

}  // namespace hotwarp::import
