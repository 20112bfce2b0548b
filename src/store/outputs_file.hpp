// outputs.json, which holds what the judge of results needs of a folder's runs.
#pragma once

#include <string>

#include "model/runs/outputs.hpp"

namespace hotwarp::store {

constexpr const char* kOutputsName = "outputs.json";

std::string to_outputs_file(Outputs outputs);

// Empty if `path` is no result folder, or one that has none. Throws Error if the file is damaged or too new.
Outputs read_outputs_in(const std::string& path);

}  // namespace hotwarp::store
