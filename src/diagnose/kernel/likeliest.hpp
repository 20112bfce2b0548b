// A basic report has the load of each unit and no more. That still points to one cause more than to the others.
#pragma once

#include "diagnose/kernel/model.hpp"

namespace hotwarp::diagnose {

// Only ever names a cause that the study lists as unchecked, and only as a hypothesis.
void add_likeliest_flaw(const Counters& counters, const KernelModel& model, CounterStudy& study);

}  // namespace hotwarp::diagnose
