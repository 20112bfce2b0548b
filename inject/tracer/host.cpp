#include "inject/tracer/host.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

namespace hotwarp::trace {

std::uint64_t now_ns(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

std::uint32_t thread_id() {
  static thread_local std::uint32_t cached = 0;
  [[maybe_unused]] static const int kForgetsInChildren = pthread_atfork(nullptr, nullptr, [] { cached = 0; });
  if (cached == 0) cached = static_cast<std::uint32_t>(syscall(SYS_gettid));
  return cached;
}

void sleep_ms(int ms) { usleep(1000 * ms); }

SignalsBlocked::SignalsBlocked() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &earlier_);
}

bool start_in_background(void (*action)()) {
  const auto run = [](void* argument) -> void* { return reinterpret_cast<void (*)()>(argument)(), nullptr; };
  const SignalsBlocked blocked;
  pthread_t thread;
  const bool has_started = pthread_create(&thread, nullptr, run, reinterpret_cast<void*>(action)) == 0;
  if (has_started) pthread_detach(thread);
  return has_started;
}

}  // namespace hotwarp::trace
