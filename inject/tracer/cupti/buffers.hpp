// The buffers that CUPTI fills with records of the GPU's work.
#pragma once

namespace hotwarp::trace {

// After each attachment. Full buffers go to the trace.
void register_buffers();

}  // namespace hotwarp::trace
