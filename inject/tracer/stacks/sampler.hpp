// Samples the thread that drives the GPU while it makes no calls, so that its own work can be named. Python's frames
// are read from outside. Native ones need the thread's help: a timer on its processor time has it copy its stack, which
// interrupts no sleep and no read.
#pragma once

namespace hotwarp::trace {

// It goes on until calls are no longer recorded.
void start_sampling();

// Makes the calling thread the one that is sampled. `python_thread` is its state in the interpreter, if there is one.
void note_driving_thread(const char* python_thread);
void note_call_start();
void note_call_end();

}  // namespace hotwarp::trace
