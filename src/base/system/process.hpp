// Child processes, started without a shell.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotwarp::inline base {

struct ProcessSpec {
  std::vector<std::string> command;
  std::map<std::string, std::optional<std::string>> environment = {};  // Changes to ours; no value unsets.
  std::string working_folder = {};
  std::optional<double> timeout_s = {};
  bool echo = false;  // Also pass its output on to our stderr.
  std::string input_file = "/dev/null";
  // Asked many times a second. Once it returns true, the child is asked to end, and given time to do so.
  std::function<bool()> is_enough = {};
  // If set, the child writes its output to this file, and `is_enough` leaves it running instead of ending it.
  std::string lasting_log = {};
  std::function<void()> before_ending = {};              // Called when it is about to be ended, for whatever reason.
  std::function<void(std::string_view)> on_output = {};  // Gets all its output, piece by piece.
  bool ends_all_it_started = false;                      // Also when it ends by itself.
  // Runs in the child, which still shares our memory, so it may make system calls and no more. Returns errno.
  std::function<int()> before_starting = {};
};

struct ProcessResult {
  enum class Ending { kExited, kSignalled, kTimedOut, kInterrupted, kStopped, kLeftRunning, kNotStarted };
  Ending ending = Ending::kExited;
  int code = 0;        // The exit status, the signal, errno if it never started, or its id if it is left running.
  std::string output;  // The last few megabytes of its stdout and stderr, interleaved.
  std::int64_t wall_ns = 0;

  bool had_enough() const { return ending == Ending::kStopped || ending == Ending::kLeftRunning; }
  bool succeeded() const { return (ending == Ending::kExited && code == 0) || had_enough(); }
  std::string describe() const;  // "exited with status 3"
};

// Waits for the child. A time-out or Ctrl-C ends it and all it started, gently first. Only a caller that has an
// InterruptHold lives to see kInterrupted.
ProcessResult run_process(const ProcessSpec& spec);

// Replaces this process with the program, which keeps our terminal and our standard streams. Returns errno.
int become(const ProcessSpec& spec);

std::vector<int> open_descriptors();

// The executable that `name` means to a shell.
std::optional<std::string> find_on_path(const std::string& name);

}  // namespace hotwarp::inline base
