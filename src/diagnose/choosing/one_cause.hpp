#pragma once

#include "diagnose/program/opportunity.hpp"

namespace hotwarp::diagnose {

// Where one change would mend several kernels and save `least_ns` in all, it becomes one opportunity, with their sum.
void join_alike(Opportunities& found, double least_ns);

}  // namespace hotwarp::diagnose
