// The timer header as C functions, for hotwarp/_timer.py. Each `begin` returns what its `end` takes.
#include "hotwarp/timer.hpp"

using hotwarp::Frame;
using hotwarp::Timer;

extern "C" {

#pragma GCC visibility push(default)

Timer* hotwarp_begin_timer(const char* name) { return new (std::nothrow) Timer(name); }
void hotwarp_end_timer(Timer* timer) { delete timer; }

Frame* hotwarp_begin_frame(bool is_warm_up) {
  return new (std::nothrow) Frame(is_warm_up ? Frame::kWarmUp : Frame::kMeasured);
}
void hotwarp_end_frame(Frame* frame) { delete frame; }

void hotwarp_count(const char* name, double amount) { hotwarp::count(name, amount); }

// What a scope does at both ends in the header's `sync` mode.
void hotwarp_wait_for_streams() {
  static thread_local hotwarp::timer_v1::DeviceWait wait;
  wait(nullptr);
}

bool hotwarp_has_nvtx() {
#ifdef NVTX_VERSION
  return true;
#else
  return false;
#endif
}

#pragma GCC visibility pop

}  // extern "C"
