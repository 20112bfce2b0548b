// Records the launches that hotwarp asks for, so that another process can replay them.
#pragma once

#include "inject/tracer/cupti/api_functions.hpp"
#include "inject/tracer/host.hpp"

namespace hotwarp::trace {

// Whether this driver and this CUPTI allow it.
bool may_record();
// Looks for hotwarp's next list in the folder of this window. An earlier window's is forgotten.
void read_wanted_launches(std::uint32_t window);

bool awaits_launches();

void on_module_loaded(const CUpti_ModuleResourceData& module);
void on_module_launched(const CUpti_ModuleResourceData& module);
// For the entry and the exit of the driver's functions.
void on_driver_call(const ApiFunction& function, const CUpti_CallbackData& call);
bool is_recorder_busy();  // On any thread.

// The recorder's calls and copies are not the program's.
inline thread_local bool is_inside_recorder = false;
bool is_recorders_stream(std::uint32_t stream);

// Calls the driver, and leaves that out of the trace.
template <class Action>
void unseen(Action action) {
  is_inside_recorder = true;
  guarded(action);
  is_inside_recorder = false;
}

}  // namespace hotwarp::trace
