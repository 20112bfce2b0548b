#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <utility>

namespace hotwarp::inline base {

// A child that leads its own process group, and all it started. Launchers such as torchrun put their workers in
// groups of their own, and a process whose parent has ended is known only by the `mark` in its environment.
class ProcessFamily {
 public:
  ProcessFamily(pid_t child, std::string mark) : child_(child), mark_(std::move(mark)), members_{child} {}

  // Finds who is still running, and returns whether anyone is.
  bool refresh();
  void send(int signal);

 private:
  pid_t child_;
  std::string mark_;  // As NAME=VALUE.
  std::set<pid_t> members_;
};

}  // namespace hotwarp::inline base
