#include "base/system/signals.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <tuple>

#include "base/system/janitor.hpp"

namespace hotwarp::inline base {

namespace {

std::atomic<int> interrupt_holds = 0, untaken_interrupts = 0, latest_interrupt = 0;
std::array<int, 2> wake_up_pipe{-1, -1};

[[noreturn]] void die_of(int number) {
  static std::atomic_flag is_dying;
  while (is_dying.test_and_set()) pause();  // Another thread is seeing to it.
  sweep_leftovers();
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  _exit(128 + number);  // A container's first process is immune.
}

void on_signal(int number) {
  const int saved = errno;
  if (number != SIGCHLD) {
    latest_interrupt = number;
    ++untaken_interrupts;
    if (interrupt_holds == 0) die_of(number);
  }
  std::ignore = write(wake_up_pipe[1], "", 1);
  errno = saved;
}

// Otherwise our own descriptors would take their numbers. Each is opened the wrong way, so that using it still fails.
void fill_closed_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

void own_signals() {
  fill_closed_standard_streams();
  start_janitor();
  std::ignore = pipe2(wake_up_pipe.data(), O_CLOEXEC | O_NONBLOCK);
  struct sigaction action = {}, hang_up = {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = on_signal;
  sigfillset(&action.sa_mask);
  sigaction(SIGHUP, nullptr, &hang_up);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    const bool is_under_nohup = number == SIGHUP && hang_up.sa_handler == SIG_IGN;
    if (!is_under_nohup) sigaction(number, &action, nullptr);
  }
}

InterruptHold::InterruptHold() { ++interrupt_holds; }

InterruptHold::~InterruptHold() {
  if (--interrupt_holds > 0 || untaken_interrupts == 0 || std::uncaught_exceptions() > exceptions_) return;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);  // As in the handler, which must not run on top of this.
  die_of(latest_interrupt);
}

int waiting_interrupts() { return untaken_interrupts; }
bool take_interrupts() { return untaken_interrupts.exchange(0) > 0; }

// If several threads wait, a signal may wake only one, and the others wait out their time.
void wait_for_input_or_signal(int descriptor, int timeout_ms) {
  std::array<pollfd, 2> sources{{{descriptor, POLLIN, 0}, {wake_up_pipe[0], POLLIN, 0}}};
  poll(sources.data(), sources.size(), timeout_ms);
  std::array<char, 256> news{};
  std::ignore = read(wake_up_pipe[0], news.data(), news.size());
}

}  // namespace hotwarp::inline base
