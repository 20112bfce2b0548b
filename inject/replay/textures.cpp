#include "inject/replay/textures.hpp"

#include "inject/replay/arrays.hpp"
#include "inject/replay/protocol.hpp"

namespace hotwarp::recording {
namespace {

constexpr const char* kNotMade = "its textures could not be made again";

template <class Value>
Value value_of(const std::string& bytes) {
  Value value;
  if (bytes.size() != sizeof value) throw Obstacle{kDamaged};
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

CUarray create_array(const Texture& texture) {
  const auto shape = value_of<CUDA_ARRAY3D_DESCRIPTOR>(texture.array_shape);
  CUDA_MEMCPY3D copy = whole_array(shape);
  if (texture.content.size() != copy.WidthInBytes * copy.Height * copy.Depth) throw Obstacle{kDamaged};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = texture.content.data();
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  require(HOTWARP_DRIVER(cuArray3DCreate)(&copy.dstArray, &shape), kNotMade);
  require(HOTWARP_DRIVER(cuMemcpy3D)(&copy), kNotMade);
  return copy.dstArray;
}

}  // namespace

// The driver numbers them in order, so a gap is filled with copies of the next.
Textures::Textures(const std::vector<Texture>& textures) {
  for (const Texture& texture : textures) {
    auto resource = value_of<CUDA_RESOURCE_DESC>(texture.resource);
    const auto reading = value_of<CUDA_TEXTURE_DESC>(texture.reading);
    if (resource.resType == CU_RESOURCE_TYPE_ARRAY)
      resource.res.array.hArray = arrays_.emplace_back(create_array(texture));
    while (handles_.empty() || handles_.back() < texture.handle)
      require(HOTWARP_DRIVER(cuTexObjectCreate)(&handles_.emplace_back(), &resource, &reading, nullptr), kNotMade);
    if (handles_.back() != texture.handle) throw Obstacle{kNotMade};
  }
}

// From the last, so that the next launch can have the same numbers.
Textures::~Textures() {  // NOLINT(bugprone-exception-escape): a driver that can make them has these too.
  for (; !handles_.empty(); handles_.pop_back()) HOTWARP_DRIVER(cuTexObjectDestroy)(handles_.back());
  for (CUarray array : arrays_) HOTWARP_DRIVER(cuArrayDestroy)(array);
}

}  // namespace hotwarp::recording
