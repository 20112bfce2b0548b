// Living in someone else's process.
#pragma once

#include <dlfcn.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <ctime>

namespace hotwarp::trace {

std::uint64_t now_ns(clockid_t clock);
inline std::uint64_t now_ns() { return now_ns(CLOCK_MONOTONIC); }
std::uint32_t thread_id();
void sleep_ms(int ms);

// A thread that is started while this lives takes none of the host's signals.
class SignalsBlocked {
 public:
  SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &earlier_, nullptr); }

 private:
  sigset_t earlier_ = {};
};

// Runs `action` on such a thread. Returns whether it has started.
bool start_in_background(void (*action)());

inline thread_local int entries_under_way = 0;
inline bool is_inside_tracer() { return entries_under_way > 0; }

// Every entry from the host goes through this: no exception reaches it, and its errno stays as it was.
template <class Action>
void guarded(Action action) noexcept {
  const int saved = errno;
  ++entries_under_way;
  try {
    action();
  } catch (...) {  // NOLINT(bugprone-empty-catch): only memory can run out, and the event is then lost.
  }
  --entries_under_way;
  errno = saved;
}

// A null `library` stands for the whole process. It takes the loader's lock, so none of ours may be held.
template <class Symbol>
bool find(void* library, const char* name, Symbol& symbol) {
  symbol = reinterpret_cast<Symbol>(dlsym(library, name));
  return symbol != nullptr;
}

// A field of one of the host's objects, whose type we do not have.
template <class Value = const char*>
Value field(const void* object, std::size_t offset) {
  Value value;
  std::memcpy(&value, static_cast<const char*>(object) + offset, sizeof(Value));  // NOLINT(*-sizeof-expression)
  return value;
}

inline std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32U);
}
inline std::uint64_t mix(std::uint64_t hash, const void* address) {
  return mix(hash, reinterpret_cast<std::uintptr_t>(address));
}

}  // namespace hotwarp::trace
