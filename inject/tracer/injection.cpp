// The driver's entry point, and the thread that follows hotwarp's orders from there on.
#include <unistd.h>

#include <cstdlib>

#include "inject/tracer/attachment.hpp"
#include "inject/tracer/pytorch_detail.hpp"
#include "inject/tracer/recording/recorder.hpp"
#include "inject/tracer/trace_file.hpp"

namespace hotwarp::trace {
namespace {

void follow_order(bool is_late) {
  TraceFile& file = TraceFile::instance();
  Order order = read_order();
  // An earlier window is ended first, and a trace that cannot be written is not worth its cost.
  if (order.mode != Mode::kFinish && !file.open(order.window)) order.mode = Mode::kSleep;
  go_towards(order, is_late);
  read_wanted_launches(order.window);
  static std::pair<std::uint32_t, std::uint32_t> last_asked;
  if (order.mode != Mode::kTrace || file.window() == 0) {
    end_detail();
  } else if (order.detailed_launches > 0 && last_asked != std::pair(order.window, order.detailed_launches)) {
    last_asked = {order.window, order.detailed_launches};
    begin_detail(order.detailed_launches);
  }
  file.flush();
}

[[noreturn]] void follow_orders() {
  // A short loop may be over in a second, and must be seen and timed within that.
  constexpr int kAwakeMs = 25, kAsleepMs = 200;
  for (int silent_ms = 1000 * kAlivePeriodS;;) {
    if (silent_ms >= 1000 * kAlivePeriodS) guarded(show_alive), silent_ms = 0;
    const int pause_ms = TraceFile::instance().window() != 0 ? kAwakeMs : kAsleepMs;
    sleep_ms(pause_ms);
    silent_ms += pause_ms;
    guarded([] { follow_order(true); });
  }
}

}  // namespace

// The driver calls this while CUDA starts. Whatever happens, the program goes on.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  static std::atomic<pid_t> owner = 0;
  if (owner.exchange(getpid()) != 0 || std::getenv(kFolderVariable) == nullptr) return 1;
  guarded([] {
    TraceFile::ignore_forked_children();
    follow_order(false);
    std::atexit([] { owner == getpid() ? guarded(let_go) : void(); });
    start_in_background(follow_orders);
  });
  return 1;
}

}  // namespace hotwarp::trace
