#pragma once

#include "inject/replay/driver.hpp"
#include "inject/replay/recorded_launch.hpp"

namespace hotwarp::recording {

struct Start {
  CUfunction function;
  std::array<std::uint32_t, 6> shape;
  std::uint32_t shared_bytes;
  const std::vector<Attribute>& attributes;
};

inline void start_kernel(const Start& start, CUstream stream, void** arguments, void** extra) {
  std::vector<CUlaunchAttribute> attributes;
  for (const Attribute& one : start.attributes) {
    attributes.push_back({static_cast<CUlaunchAttributeID>(one.id)});
    std::memcpy(&attributes.back().value, one.values.data(), sizeof one.values);
  }
  const auto& [gx, gy, gz, bx, by, bz] = start.shape;
  const CUlaunchConfig config{
      gx, gy, gz, bx, by, bz, start.shared_bytes, stream, attributes.data(), static_cast<unsigned>(attributes.size())};
  require(HOTWARP_DRIVER(cuLaunchKernelEx)(&config, start.function, arguments, extra), "it could not be launched");
}

}  // namespace hotwarp::recording
