// The one owner of signals. An interrupt is SIGINT, SIGTERM, SIGHUP or SIGQUIT. It clears away our children and
// temporary files, and then ends us as that signal would have.
#pragma once

#include <exception>

namespace hotwarp::inline base {

// Call it once, before any thread starts.
void own_signals();

// While any thread holds one, an interrupt only waits, for work that must be ended in good order. One that nobody has
// taken acts when the last hold goes, unless an exception is ending the work already. So none is ever lost.
class InterruptHold {
 public:
  InterruptHold();
  InterruptHold(const InterruptHold&) = delete;
  InterruptHold& operator=(const InterruptHold&) = delete;
  ~InterruptHold();

 private:
  int exceptions_ = std::uncaught_exceptions();
};

int waiting_interrupts();
// Returns whether any was waiting. The caller then answers for bringing the command to its end.
bool take_interrupts();

// Sleeps until `descriptor` can be read, a child ends, an interrupt comes or the time is up.
void wait_for_input_or_signal(int descriptor, int timeout_ms);

}  // namespace hotwarp::inline base
