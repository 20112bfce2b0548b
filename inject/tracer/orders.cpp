#include "inject/tracer/orders.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace hotwarp::trace {
namespace {

// Read once, since the host may change its environment on another thread.
const std::string& folder() {
  static const char* const kPath = std::getenv(kFolderVariable);
  static const std::string& kFolder = *new std::string(kPath != nullptr ? kPath : "");
  return kFolder;
}

// Whether it is there, and to be heeded. The result folder of a `profile` may be on a disk that knows no owners.
bool is_trusted(const std::string& path) {
  static const bool kIsDormant = std::getenv(kDormantVariable) != nullptr;
  struct stat facts = {};
  // glibc has exported `stat` only since 2.33.
  return syscall(SYS_newfstatat, AT_FDCWD, path.c_str(), &facts, 0) == 0 &&
         (!kIsDormant || (facts.st_uid == geteuid() && (facts.st_mode & (S_IWGRP | S_IWOTH)) == 0));
}

}  // namespace

Order read_order() {
  const int file = folder().empty() ? -1 : open((folder() + "/" + kOrderFile).c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  std::array<char, 32> text{};
  const bool was_read = read(file, text.data(), text.size() - 1) > 0;
  close(file);
  Order order{static_cast<Mode>(text[0])};
  order.may_hold = text[1] == '!';
  std::uint32_t* number = &order.window;
  for (const char letter : std::string_view(&text[2])) {
    if (letter == ' ') number = &order.detailed_launches;
    if (letter >= '0' && letter <= '9') *number = *number * 10 + (letter - '0');
  }
  const bool wants_work =
      was_read && (order.mode == Mode::kTrace || order.mode == Mode::kTime || order.mode == Mode::kFinish);
  return wants_work && is_trusted(folder()) && is_trusted(window_folder(order.window)) ? order : Order{};
}

std::string window_folder(std::uint32_t window) { return folder() + "/" + window_name(window); }

std::string_view real_path(std::string_view path) {
  static const char* const kVariable = std::getenv(kCopyVariable);
  static const std::string& kRoot = *new std::string(kVariable != nullptr ? kVariable : "");
  return path.starts_with(kRoot) ? path.substr(kRoot.size()) : path;
}

// Another thread may hold the stream, and whoever reads the pipe may be slow, so neither is waited for at length.
void mark_first_launch() {
  constexpr int kMostLooks = 100, kBetweenLooksUs = 200;
  const char* const path = std::getenv(kFirstLaunchVariable);
  if (path == nullptr || access(path, F_OK) == 0) return;
  if (ftrylockfile(stdout) == 0) fflush_unlocked(stdout), funlockfile(stdout);
  for (int looks = 0, unread = 1; looks < kMostLooks && unread > 0; ++looks) {
    if (ioctl(STDOUT_FILENO, FIONREAD, &unread) != 0) unread = 0;
    usleep(kBetweenLooksUs);
  }
  if (const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600); file >= 0) close(file);
}

void show_alive() { utimensat(AT_FDCWD, (folder() + "/" + kAliveFile).c_str(), nullptr, 0); }

}  // namespace hotwarp::trace
