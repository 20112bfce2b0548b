// Clears up after us, however we end. Nothing inside a process can answer SIGKILL or a crash, so the janitor is a small
// process of its own, which is told of each child and each temporary file.
#pragma once

#include <sys/types.h>

#include <string>

namespace hotwarp::inline base {

// Call it once, before any thread starts. Without it, a Leftover does nothing.
void start_janitor();
// Has it clear up and end. This is done at exit.
void dismiss_janitor();

// Clears up now, and waits for that. Safe in a signal handler.
void sweep_leftovers();

// Also what lies in folders that deny their owner a look, as an overlay and some programs make them.
bool remove_tree(const std::string& path);

// While it lives, our death removes this file or folder, or kills this child and all that it started.
class Leftover {
 public:
  explicit Leftover(const std::string& path);
  Leftover(pid_t child, const std::string& mark);  // As for a ProcessFamily.
  Leftover(const Leftover&) = delete;
  Leftover& operator=(const Leftover&) = delete;
  ~Leftover();

 private:
  std::string note_;
};

}  // namespace hotwarp::inline base
