// Notes the copies that move the same bytes each time, to or from memory that no other work is given a pointer to.
#pragma once

#include "inject/tracer/cupti/api_functions.hpp"

namespace hotwarp::trace {

// For each of the driver's functions, once it has succeeded.
void watch_copies(const ApiFunction& function, const CUpti_CallbackData& call);

}  // namespace hotwarp::trace
