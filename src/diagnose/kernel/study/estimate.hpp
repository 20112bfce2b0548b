// Where ncu is absent or forbidden, the counters that the rules read are worked out from the accesses and the SASS.
#pragma once

#include <optional>

#include "model/environment.hpp"
#include "model/kernels/accesses.hpp"
#include "model/kernels/counters.hpp"

namespace hotwarp::diagnose {

struct EstimatedLaunch {
  ProfiledLaunch launch;
  bool is_arithmetic_guessed = false;  // It has a loop whose iterations nothing counted.
};

// Nothing if the GPU's peaks or the kernel's code are not known.
std::optional<EstimatedLaunch> estimate_counters(const AccessedLaunch& accesses, const Device& device);

// A launch that has only the hardware's counters, with what each instruction did filled in from its accesses.
ProfiledLaunch completed(const ProfiledLaunch& measured, const ProfiledLaunch& estimated);

}  // namespace hotwarp::diagnose
