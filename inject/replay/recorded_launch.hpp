// A recorded launch, as the recorder writes it and the player and hotwarp read it. It is a folder:
//
//   launch   this struct, field by field. It is written last, so a folder without it is unfinished
//   code     the cubin
//   before   all regions as the launch found them, each from the start of a chunk. Chunks of zeros are holes
//   after    a patch: each chunk that the launch changed, after its number
//   failed   in place of those, a link whose target says why there is no recording
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace hotwarp::recording {

constexpr std::string_view kMagic = "hotwarp-launch/1\n";
constexpr const char *kLaunchFile = "launch", *kCodeFile = "code", *kBeforeFile = "before", *kAfterFile = "after",
                     *kFailedFile = "failed";
constexpr std::uint64_t kChunk = 16384;

// A tracer that can record makes this in the window's folder.
constexpr const char* kReadyFile = "may-record";
// hotwarp puts these beside it, numbered from 0, and each replaces the one before. Each line is "IN_GRAPH WAITS SKIP
// MOST_BYTES PART_BYTES GRID(3) BLOCK(3) SYMBOL FOLDER", with zeros for any shape. One that WAITS comes after the first
// line's. Of an allocation that is too large, PART_BYTES are taken from each pointer on. The first process to make the
// folder records into it.
inline std::string wanted_file(std::size_t number) { return "wanted-" + std::to_string(number); }

constexpr std::uint64_t chunks_in(std::uint64_t bytes) { return (bytes + kChunk - 1) / kChunk; }

// An allocation or a part of one, or a variable of the kernel's module.
struct Region {
  std::uint64_t address = 0, bytes = 0;
  std::uint64_t offset = 0;   // In `before`.
  std::string variable = {};  // Its symbol.
  bool holds_pointers = false;
};

struct Parameter {
  std::uint64_t offset, bytes;
};

// Of the launch or of the function, by the driver's own numbers.
struct Attribute {
  std::uint32_t id;
  std::array<std::uint32_t, 3> values;
};

// With the driver's own descriptions of it, as bytes.
struct Texture {
  std::uint64_t handle = 0;
  std::string resource = {}, reading = {};
  std::string array_shape = {}, content = {};  // If it reads a CUDA array, and not one of the regions.
};

// The id under which a CUfunc_cache stands among the attributes of a function. No carve-out gives the same.
constexpr std::uint32_t kCachePreference = 1U << 16U;

// Whether an attribute of a function divides an SM's memory between L1 and shared memory.
inline bool divides_cache(const Attribute& one) {
  constexpr std::uint32_t kCarveOut = 9, kDefault = ~0U;
  return one.id == kCachePreference || (one.id == kCarveOut && one.values[0] != kDefault);
}

struct Launch {
  std::string symbol;
  std::array<std::uint32_t, 6> shape = {};  // The grid, and then the block.
  std::uint32_t shared_bytes = 0;
  std::uint64_t stack_bytes = 0;
  std::array<char, 16> gpu = {};  // Its UUID.
  std::string arguments = {};
  std::vector<Parameter> parameters = {};
  std::vector<Attribute> launch_attributes = {}, function_attributes = {};
  std::vector<Region> regions = {};
  std::vector<Texture> textures = {};     // In the order of their handles.
  std::uint64_t process = 0, number = 0;  // The number is among the launches that fitted its line.
  std::uint64_t parts = 0;                // How often a part of an allocation was taken for the whole.

  std::uint64_t image_bytes() const {
    return regions.empty() ? 0 : regions.back().offset + kChunk * chunks_in(regions.back().bytes);
  }
};

// `bytes(address, count)` moves that many bytes one way or the other, and `fits(count)` bounds a list that is read.
template <class Value, class Bytes, class Fits>
void transfer(Value& value, Bytes& bytes, Fits& fits) {
  const auto each = [&](auto&... fields) { (transfer(fields, bytes, fits), ...); };
  if constexpr (std::is_trivially_copyable_v<Value>) {
    bytes(&value, sizeof value);
  } else if constexpr (std::is_same_v<Value, Region>) {
    each(value.address, value.bytes, value.offset, value.variable, value.holds_pointers);
  } else if constexpr (std::is_same_v<Value, Texture>) {
    each(value.handle, value.resource, value.reading, value.array_shape, value.content);
  } else if constexpr (std::is_same_v<Value, Launch>) {
    each(value.symbol, value.shape, value.shared_bytes, value.stack_bytes, value.gpu, value.arguments, value.parameters,
         value.launch_attributes, value.function_attributes, value.regions, value.textures, value.process, value.number,
         value.parts);
  } else {
    std::uint64_t count = value.size();
    each(count);
    value.resize(fits(count) ? count : 0);
    if constexpr (std::is_same_v<Value, std::string>) return bytes(value.data(), value.size());
    for (auto& item : value) each(item);
  }
}

inline std::string to_bytes(Launch launch) {
  std::string all(kMagic);
  auto append = [&](const void* from, std::size_t count) { all.append(static_cast<const char*>(from), count); };
  auto fits = [](std::uint64_t /*count*/) { return true; };
  transfer(launch, append, fits);
  return all;
}

// Returns whether they are a whole launch of this version.
inline bool from_bytes(std::string_view all, Launch& launch) {
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 48U;
  bool is_whole = all.starts_with(kMagic);
  auto fits = [&](std::uint64_t count) { return is_whole = is_whole && count <= all.size(); };
  auto take = [&](void* to, std::size_t count) {
    if (fits(count)) std::memcpy(to, all.data(), count), all.remove_prefix(count);
  };
  if (is_whole) all.remove_prefix(kMagic.size());
  transfer(launch, take, fits);
  std::uint64_t end = 0;
  for (const Region& region : launch.regions) {
    is_whole &= region.offset == end && region.bytes > 0 && region.bytes < kLargest;
    end += kChunk * chunks_in(region.bytes);
  }
  for (const Parameter& one : launch.parameters)
    is_whole &= one.bytes <= launch.arguments.size() && one.offset <= launch.arguments.size() - one.bytes;
  return is_whole && all.empty();
}

}  // namespace hotwarp::recording
