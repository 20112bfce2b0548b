#pragma once

#include "model/kernels/counters.hpp"
#include "result/listing.hpp"

namespace hotwarp::diagnose {

Listing make_listing(const ProfiledLaunch& launch);

}  // namespace hotwarp::diagnose
