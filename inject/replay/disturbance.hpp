// Decides what a launch finds on the chip, in place of what the one before it left.
#pragma once

#include "inject/replay/driver.hpp"

namespace hotwarp::recording {

constexpr const char* kReader = "hotwarp_read";  // The kernel of `read`, which is no part of what is timed.

// For one device, whose context is current.
class Disturbance {
 public:
  explicit Disturbance(CUdevice device) : device_(device) {}

  void flush_cache();
  void read(CUdeviceptr address, std::uint64_t bytes);
  // The last launch left there just what a kernel that lacks a barrier would read too early.
  void spoil_shared_memory();

 private:
  int attribute(CUdevice_attribute which) const;
  CUfunction own_kernel(const char* name);

  CUdevice device_;
  CUdeviceptr scratch_ = 0;
  CUmodule module_ = nullptr;
  std::uint32_t pattern_ = 0x5A5A5A5A;
};

}  // namespace hotwarp::recording
