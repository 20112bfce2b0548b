#include "model/memory.hpp"

#include <array>

namespace hotwarp::inline model {

std::string_view to_string(MemoryRole role) {
  return std::array{"parameters", "gradients", "optimiser", "activations", "other"}.at(static_cast<std::size_t>(role));
}

}  // namespace hotwarp::inline model
