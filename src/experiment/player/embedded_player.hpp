#pragma once

#include <string_view>

namespace hotwarp::experiment {

// The program of inject/replay. Empty if hotwarp was built without CUDA's headers.
std::string_view embedded_player();

}  // namespace hotwarp::experiment
