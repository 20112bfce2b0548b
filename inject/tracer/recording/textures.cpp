#include "inject/tracer/recording/textures.hpp"

#include <mutex>

#include "inject/replay/arrays.hpp"

namespace hotwarp::trace {
namespace {

constexpr const char* kUnread = "a texture of its could not be read";

std::mutex textures_mutex;
auto& textures = *new std::map<CUcontext, std::set<CUtexObject>>;

template <class Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

void copy_array(CUarray array, CUstream stream, recording::Texture& texture) {
  constexpr std::size_t kMostBytes = 256U << 20U;  // It passes through the program's own memory.
  CUDA_ARRAY3D_DESCRIPTOR shape = {};
  recording::require(HOTWARP_DRIVER(cuArray3DGetDescriptor)(&shape, array), kUnread);
  CUDA_MEMCPY3D copy = recording::whole_array(shape);
  if (copy.WidthInBytes * copy.Height * copy.Depth > kMostBytes)
    throw recording::Obstacle{"a texture of its is too large"};
  texture.array_shape = bytes_of(shape);
  texture.content.resize(copy.WidthInBytes * copy.Height * copy.Depth);
  copy.srcMemoryType = CU_MEMORYTYPE_ARRAY, copy.srcArray = array;
  copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = texture.content.data();
  recording::require(HOTWARP_DRIVER(cuMemcpy3DAsync)(&copy, stream), kUnread);
  recording::require(HOTWARP_DRIVER(cuStreamSynchronize)(stream), kUnread);
}

}  // namespace

void note_texture(CUcontext context, CUtexObject handle, bool exists) {
  const std::lock_guard lock(textures_mutex);
  exists ? void(textures[context].insert(handle)) : void(textures[context].erase(handle));
}

void forget_textures(CUcontext context) {
  const std::lock_guard lock(textures_mutex);
  context != nullptr ? void(textures.erase(context)) : textures.clear();
}

std::vector<recording::Texture> describe_textures(const std::set<std::uint64_t>& numbers, Snapshot& snapshot,
                                                  CUstream stream) {
  CUcontext context = nullptr;
  HOTWARP_DRIVER(cuCtxGetCurrent)(&context);
  std::unique_lock lock(textures_mutex);
  const std::set<CUtexObject> all = textures[context];
  lock.unlock();
  std::vector<recording::Texture> found;
  for (const CUtexObject handle : all) {
    CUDA_RESOURCE_DESC resource = {};
    CUDA_TEXTURE_DESC reading = {};
    // The number may be a mere count, so a texture that cannot be described is left for the replay to miss.
    if (!numbers.contains(handle) || HOTWARP_DRIVER(cuTexObjectGetResourceDesc)(&resource, handle) != CUDA_SUCCESS ||
        HOTWARP_DRIVER(cuTexObjectGetTextureDesc)(&reading, handle) != CUDA_SUCCESS ||
        resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
      continue;
    recording::Texture& texture = found.emplace_back(recording::Texture{handle, bytes_of(resource), bytes_of(reading)});
    if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
      copy_array(resource.res.array.hArray, stream, texture);
    } else {
      snapshot.follow(resource.res.linear.devPtr);  // A pitched one begins alike.
    }
  }
  return found;
}

}  // namespace hotwarp::trace
