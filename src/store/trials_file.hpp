// trials.json, which schemas/trials-1.schema.json describes.
#pragma once

#include <string>

#include "result/trials.hpp"

namespace hotwarp::store {

constexpr const char* kTrialsName = "trials.json";

std::string to_trials_file(const Trials& trials);
// Throws Error if it is damaged or too new.
Trials read_trials_file(const std::string& path);

}  // namespace hotwarp::store
