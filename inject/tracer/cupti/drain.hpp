// Detaching waits for the GPU, without limit. A kernel may in turn be waiting for a later call of the program, as a
// collective or a persistent kernel does. So we wait first, and can give up.
#pragma once

#include "inject/tracer/cupti/cupti_library.hpp"

namespace hotwarp::trace {

void note_context(CUcontext context);
void forget_context(CUcontext context);
void forget_contexts();

bool drain(CUcontext context, std::uint64_t deadline_ns);
// Returns whether all that was launched in the noted contexts has ended within that time.
bool drain_contexts(std::uint64_t patience_ns);

}  // namespace hotwarp::trace
