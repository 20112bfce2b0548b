#pragma once

#include <algorithm>

#include "inject/replay/driver.hpp"

namespace hotwarp::recording {

// The extent of a copy of all of a CUDA array, to or from memory with no padding.
inline CUDA_MEMCPY3D whole_array(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const auto is = [&](auto... formats) { return ((shape.Format == formats) || ...); };
  const std::size_t bytes = is(CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_SIGNED_INT8)                        ? 1
                            : is(CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_HALF) ? 2
                            : is(CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_FLOAT)
                                ? 4
                                : throw Obstacle{"a texture of its has a packed format"};
  return {.WidthInBytes = bytes * shape.NumChannels * shape.Width,
          .Height = std::max<std::size_t>(shape.Height, 1),
          .Depth = std::max<std::size_t>(shape.Depth, 1)};
}

}  // namespace hotwarp::recording
