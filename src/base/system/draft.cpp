#include "base/system/draft.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/files.hpp"
#include "base/system/signals.hpp"

namespace hotwarp::inline base {

namespace {

// As /dev/stdout, /dev/fd/3 and a shell's >(command) do.
bool names_own_descriptor(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::equivalent(path.parent_path(), "/proc/self/fd", ignored);
}

// Unlike `canonical`, this also follows a link to a file that is yet to be made.
std::filesystem::path follow_links(std::filesystem::path path) {
  constexpr int kMostLinks = 40;  // As in Linux.
  std::error_code ignored;
  for (int links = 0; links < kMostLinks && is_symlink(path, ignored) && !names_own_descriptor(path); ++links) {
    path = path.parent_path() / read_symlink(path, ignored);
  }
  return path;
}

}  // namespace

Draft::Draft(std::string path) : path_(std::move(path)), target_(follow_links(path_)) {
  const std::filesystem::path target = target_;
  struct stat old = {};
  const bool exists = stat(target.c_str(), &old) == 0;
  if (exists ? access(target.c_str(), W_OK) != 0 && !names_own_descriptor(target) : errno == ELOOP) fail();
  if (names_own_descriptor(target)) {
    descriptor_ = fcntl(std::atoi(target.filename().c_str()), F_DUPFD_CLOEXEC, 0);
  } else if (exists && !S_ISREG(old.st_mode)) {
    descriptor_ = open(target.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    open_beside_target();
    if (exists) fchmod(descriptor_, old.st_mode & ACCESSPERMS);
  }
  if (descriptor_ < 0) fail();
}

// Ranks on other hosts may share the folder, and our process id.
void Draft::open_beside_target() {
  static std::atomic<unsigned> serial = 0;
  const std::filesystem::path folder = std::filesystem::path(target_).parent_path();
  make_folder(folder);
  const InterruptHold hold;
  do {
    draft_ = folder / strf(".hotwarp-{}-{}.tmp", getpid(), ++serial);
    descriptor_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail();
  leftover_.emplace(draft_);
}

Draft::~Draft() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (leftover_) unlink(draft_.c_str());
}

void Draft::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0) fail();
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void Draft::close() {
  if (descriptor_ >= 0 && ::close(std::exchange(descriptor_, -1)) != 0) fail();
}

void Draft::commit() {
  close();
  if (leftover_ && rename(draft_.c_str(), target_.c_str()) != 0) fail();
  leftover_.reset();
}

void Draft::fail() const {
  throw Error(strf("cannot write {}: {}", path_, std::strerror(errno)),
              "Choose a place you can write to, with enough free space.");
}

bool holds_content(const std::string& path) {
  const std::filesystem::path target = follow_links(path);
  struct stat status = {};
  return !names_own_descriptor(target) && stat(target.c_str(), &status) == 0 &&
         (S_ISBLK(status.st_mode) || (S_ISREG(status.st_mode) && status.st_size > 0));
}

}  // namespace hotwarp::inline base
