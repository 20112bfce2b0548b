// What the judge of results keeps of a file.
#pragma once

#include <string_view>

#include "model/runs/outputs.hpp"

namespace hotwarp::experiment {

std::string sha256_of(std::string_view bytes);

WrittenFile digest(std::string path, std::string_view content, bool may_keep_text);

}  // namespace hotwarp::experiment
