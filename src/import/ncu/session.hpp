// What a report says about the machine and the capture.
#pragma once

#include "import/ncu/wire.hpp"
#include "model/environment.hpp"
#include "model/kernels/counters.hpp"

namespace hotwarp::import::ncu {

// The session comes in fragments, each of which adds to `environment`.
void read_session(Message session, Environment& environment);

// The device that ran a launch, from the attributes stored with it.
void read_device(const ProfiledLaunch& launch, Environment& environment);

}  // namespace hotwarp::import::ncu
