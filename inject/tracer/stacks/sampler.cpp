#include "inject/tracer/stacks/sampler.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include "inject/tracer/calls.hpp"
#include "inject/tracer/stacks/unwinding.hpp"
#include "inject/tracer/trace_file.hpp"

namespace hotwarp::trace {
namespace {

constexpr std::uint64_t kInCall = ~std::uint64_t{0};

std::atomic<std::uint64_t> quiet_since_ns = kInCall;
std::atomic<std::uint32_t> driving_thread = 0;
std::atomic<const char*> driving_python_thread = nullptr;
std::atomic<bool> is_sampling = false;

// Programs ignore this signal by default, and hardly any use it.
constexpr int kSampleSignal = SIGURG;

// The signal's handler fills this while `caught_ns` is zero, and then sets that.
StackCopy caught;
std::atomic<std::uint64_t> caught_ns = 0;

void catch_own_stack(int /*signal*/, siginfo_t* /*sender*/, void* context) {
  if (caught_ns != 0 || syscall(SYS_gettid) != driving_thread) return;
  const int saved = errno;
  caught.take(*static_cast<const ucontext_t*>(context));
  caught_ns = now_ns();
  errno = saved;
}

// The program may take the signal for itself at any time, and must then get none of ours.
bool owns_signal() {
  struct sigaction action = {};
  if (sigaction(kSampleSignal, nullptr, &action) != 0) return false;
  if (action.sa_handler != SIG_DFL) return action.sa_sigaction == catch_own_stack;
  action.sa_sigaction = catch_own_stack;
  action.sa_flags = SA_RESTART | SA_SIGINFO;
  sigfillset(&action.sa_mask);
  return sigaction(kSampleSignal, &action, nullptr) == 0;
}

// By system calls, since older systems keep the wrappers in a library that the program may not have loaded.
class ProcessorTimer {
 public:
  ProcessorTimer() = default;
  ProcessorTimer(const ProcessorTimer&) = delete;
  ProcessorTimer& operator=(const ProcessorTimer&) = delete;
  ~ProcessorTimer() { syscall(SYS_timer_delete, id_); }

  // It goes off once, at the next tick that finds the thread running.
  void arm(std::uint32_t thread) {
    if (std::exchange(thread_, thread) != thread) {
      syscall(SYS_timer_delete, std::exchange(id_, -1));
      sigevent event = {.sigev_signo = kSampleSignal, .sigev_notify = SIGEV_THREAD_ID};
      event._sigev_un._tid = static_cast<pid_t>(thread);
      constexpr std::uint32_t kThreadsRunningTime = 6;
      syscall(SYS_timer_create, static_cast<clockid_t>(~thread << 3U | kThreadsRunningTime), &event, &id_);
    }
    constexpr long kSoonNs = 20'000;
    itimerspec left = {};
    if (syscall(SYS_timer_gettime, id_, &left) != 0 || left.it_value.tv_nsec != 0) return;
    const itimerspec soon = {.it_value = {0, kSoonNs}};
    syscall(SYS_timer_settime, id_, 0, &soon, nullptr);
  }

 private:
  std::uint32_t thread_ = 0;
  int id_ = -1;
};

void write_sample(std::uint64_t time_ns, const PythonStack& python, const NativeStack& native) {
  TraceFile::instance().record_with_sites([&](Encoder& out, CallSites& sites) {
    const std::uint64_t site = sites.of_sample(out, python, native);
    if (site != 0) out.write(Tag::kSample, time_ns, driving_thread.load(), site);
  });
}

void write_caught_stack() {
  NativeStack stack;
  for (const std::uintptr_t address : caught.return_addresses()) {
    stack.frames.push_back({nullptr, address});
    stack.hash = mix(stack.hash, address);
  }
  write_sample(caught_ns.exchange(0), {nullptr, PythonMemory::kOtherThread}, stack);
}

// A gap gets a sample each millisecond at first, and then ever fewer: some tens for each doubling of its length.
void sample_gaps() {
  constexpr std::uint64_t kShortestGapNs = 200'000, kSamplesPerDoubling = 24;
  const bool is_native = python_interpreter() == nullptr;
  ProcessorTimer timer;
  for (std::uint64_t due_ns = 0, last_gap = 0; is_recording_calls(); sleep_ms(1)) {
    if (caught_ns != 0) guarded(write_caught_stack);
    const std::uint64_t since = quiet_since_ns, now = now_ns();
    if (since == kInCall || now < since + kShortestGapNs || (since == last_gap && now < due_ns)) continue;
    last_gap = since;
    due_ns = now + (now - since) / kSamplesPerDoubling;
    if (is_native) {
      if (owns_signal()) timer.arm(driving_thread);
    } else {
      guarded([&] { write_sample(now, {driving_python_thread, PythonMemory::kOtherThread}, {}); });
    }
  }
  is_sampling = false;
}

}  // namespace

void start_sampling() {
  quiet_since_ns = kInCall;
  if (!is_sampling.exchange(true)) start_in_background(sample_gaps);
}

void note_driving_thread(const char* python_thread) {
  driving_thread.store(thread_id(), std::memory_order_relaxed);
  driving_python_thread.store(python_thread, std::memory_order_relaxed);
}

void note_call_start() { quiet_since_ns.store(kInCall, std::memory_order_relaxed); }
void note_call_end() { quiet_since_ns.store(now_ns(), std::memory_order_relaxed); }

}  // namespace hotwarp::trace
