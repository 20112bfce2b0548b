// Records the program's calls from CUPTI's callbacks, which cost a third of what its own records of them do.
#pragma once

#include "inject/tracer/cupti/api_functions.hpp"

namespace hotwarp::trace {

// A call that is under way at either moment is left out.
void start_recording_calls();
bool stop_recording_calls();  // Returns whether they were being recorded.
bool is_recording_calls();

// For a call's entry and its exit. Returns whether the thread is now returning to the program.
bool record_call(const ApiFunction& function, const CUpti_CallbackData& call);
// A pause of ours within a call is left out of it: the call begins again after one, or ends before one.
void restart_call();
void end_call();
// Takes the place of record_call while CUPTI's records are off, and notes only the time of each launch and wait.
void record_untraced_call(const ApiFunction& function, const CUpti_CallbackData& call);

// Where a node was captured or added, or which one it is a copy of.
void record_graph_node(const CUpti_GraphData& graph, bool is_copy);

// Waiting for the GPU would ruin such a capture.
bool is_capturing_graph();

}  // namespace hotwarp::trace
