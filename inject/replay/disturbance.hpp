// Takes from a launch what the one before it left on the chip.
#pragma once

#include "inject/replay/driver.hpp"

namespace hotwarp::recording {

// For one device, whose context is current.
class Disturbance {
 public:
  explicit Disturbance(CUdevice device) : device_(device) {}

  void flush_cache();
  // The last launch left there just what a kernel that lacks a barrier would read too early.
  void spoil_shared_memory();

 private:
  CUdevice device_;
  CUdeviceptr scratch_ = 0;
  CUfunction spoiler_ = nullptr;
};

}  // namespace hotwarp::recording
