// trials.json, which schemas/trials-1.schema.json describes.
#pragma once

#include <string>

#include "result/replay.hpp"

namespace hotwarp::store {

constexpr const char* kTrialsName = "trials.json";

std::string to_trials_file(const Trials& trials);
// Throws Error if it is damaged or too new.
Trials read_trials_file(const std::string& path);

// hotwarp.replay/1, whose variants are trials.
std::string to_replay_json(const Replay& replay);
Replay read_replay_file(const std::string& path);

}  // namespace hotwarp::store
