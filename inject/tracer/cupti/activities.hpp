// Turns CUPTI's activity records into ours.
#pragma once

#include "inject/tracer/cupti/cupti_library.hpp"
#include "inject/tracer/encoder.hpp"

namespace hotwarp::trace {

// Returns false for work that has no times: it was unfinished, or the device ran out of room for them.
bool encode_activity(Encoder& out, const CUpti_Activity& activity);

}  // namespace hotwarp::trace
