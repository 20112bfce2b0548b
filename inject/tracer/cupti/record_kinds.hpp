// Which records CUPTI makes.
#pragma once

#include "inject/tracer/cupti/cupti_library.hpp"

namespace hotwarp::trace {

// Kernels, copies and fills. Returns CUPTI's answer for kernels, without which there is no trace.
CUptiResult set_work_records(bool on);

// Devices, contexts and streams. `is_late` also asks for those that exist already.
void enable_machine_records(bool is_late);
void disable_machine_records();

// Returns whether this system has them. They need a started driver, and on some systems a context.
bool enable_unified_memory_records();
// It takes two seconds, which finalising otherwise does. It holds up no other thread.
void disable_unified_memory_records();

}  // namespace hotwarp::trace
