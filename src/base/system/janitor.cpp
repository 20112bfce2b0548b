#include "base/system/janitor.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <string_view>
#include <utility>

#include "base/system/process_family.hpp"

namespace hotwarp::inline base {

namespace {

// A note to the janitor is one of these, and then an absolute path or a process id and its mark.
constexpr char kAddNote = '+', kForgetNote = '-', kSweepNote = '!';

int janitor_socket = -1;
pid_t janitor_id = 0;

void tell_janitor(std::string_view note) {
  if (janitor_socket >= 0) send(janitor_socket, note.data(), note.size(), MSG_NOSIGNAL);
}

// Children go first, since they may be writing to the folders.
void sweep(const std::set<std::string>& leftovers) {
  for (const std::string& leftover : leftovers) {
    if (!leftover.starts_with('/'))
      ProcessFamily(std::stoi(leftover), leftover.substr(leftover.find(' ') + 1)).send(SIGKILL);
  }
  for (const std::string& leftover : leftovers) {
    constexpr int kAttempts = 20;  // A writer takes a moment to die.
    for (int attempt = 0; attempt < kAttempts && leftover.starts_with('/') && !remove_tree(leftover); ++attempt)
      usleep(10'000);
  }
}

[[noreturn]] void work_as_janitor(int socket) noexcept {
  // What is aimed at our process group, our job or our name must miss it.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  setsid();
  prctl(PR_SET_NAME, "hw-janitor");

  std::set<std::string> leftovers;
  std::array<char, PATH_MAX + 1> note{};
  for (ssize_t size = 0; (size = TEMP_FAILURE_RETRY(recv(socket, note.data(), note.size(), 0))) > 0;) {
    const std::string subject(note.data() + 1, static_cast<std::size_t>(size - 1));
    if (note[0] == kAddNote) leftovers.insert(subject);
    if (note[0] == kForgetNote) leftovers.erase(subject);
    if (note[0] == kSweepNote) {
      sweep(leftovers);
      send(socket, note.data(), 1, MSG_NOSIGNAL);
    }
  }
  sweep(leftovers);
  _exit(0);
}

}  // namespace

bool remove_tree(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code failure, ignored;
  if (fs::remove_all(path, failure); !failure) return true;
  for (fs::recursive_directory_iterator at(path, ignored); at != end(at); at.increment(ignored)) {
    if (is_directory(at->symlink_status(ignored))) fs::permissions(*at, fs::perms::owner_all, ignored);
  }
  return fs::remove_all(path, failure), !failure;
}

// It is waited for, since a container's first process often reaps no orphans.
void dismiss_janitor() {
  if (janitor_socket < 0) return;
  close(std::exchange(janitor_socket, -1));
  waitpid(janitor_id, nullptr, 0);
}

void start_janitor() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  janitor_id = fork();
  if (janitor_id == 0) {
    close(ends[0]);
    work_as_janitor(ends[1]);
  }
  close(ends[1]);
  if (janitor_id < 0) {  // Login nodes limit a user's processes, and an analysis needs none.
    close(ends[0]);
    return;
  }
  janitor_socket = ends[0];
  std::atexit(dismiss_janitor);
}

void sweep_leftovers() {
  char note = kSweepNote;
  tell_janitor({&note, 1});
  TEMP_FAILURE_RETRY(recv(janitor_socket, &note, 1, 0));
}

Leftover::Leftover(const std::string& path) : note_(kAddNote + std::filesystem::absolute(path).string()) {
  if (note_.size() <= PATH_MAX) tell_janitor(note_);  // Cut short, it could name another file.
}

Leftover::Leftover(pid_t child, const std::string& mark) : note_(kAddNote + std::to_string(child) + " " + mark) {
  tell_janitor(note_);
}

Leftover::~Leftover() {
  note_.front() = kForgetNote;
  tell_janitor(note_);
}

}  // namespace hotwarp::inline base
