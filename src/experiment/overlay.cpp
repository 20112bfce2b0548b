#include "experiment/overlay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <tuple>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/process.hpp"

namespace hotwarp::experiment {
namespace {

// What the holder says. Anything else is why it failed.
constexpr std::string_view kNeedsIds = "ids", kIsReady = "ready";

void say(int socket, std::string_view text) { send(socket, text.data(), text.size(), MSG_NOSIGNAL); }
void await_word(int socket) { std::ignore = recv(socket, std::array<char, 1>().data(), 1, 0); }

// A plain mount namespace comes first, since in a user namespace root would lose its right to the GPU's counters.
// The holder stays in `scratch`, which is how we reach layers that are in its memory.
[[noreturn]] void hold_view(int socket, const std::string& scratch, const ViewPlaces& places,
                            const FileChanges* changes) noexcept {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  for (const int descriptor : open_descriptors()) {
    if (descriptor != socket) close(descriptor);
  }
  try {
    const bool is_in_user_namespace = unshare(CLONE_NEWNS) != 0;
    if (is_in_user_namespace) {
      if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0)
        throw Error(strf("user namespaces are not allowed here ({})", std::strerror(errno)), "");
      say(socket, kNeedsIds);
      await_word(socket);
    }
    mount_view(scratch, places, is_in_user_namespace);
    // On top of the old root, so that the program does not count as being in a chroot, and may make namespaces itself.
    const int outside = open(scratch.c_str(), O_PATH);
    if (chdir((scratch + "/root").c_str()) != 0 || mount(".", "/", nullptr, MS_MOVE, nullptr) != 0 ||
        chroot(".") != 0 || fchdir(outside) != 0)
      throw Error(strf("changing the root failed: {}", std::strerror(errno)), "");
    if (changes != nullptr) changes->apply();
    say(socket, kIsReady);
  } catch (const std::exception& error) {
    say(socket, error.what());
  }
  await_word(socket);
  _exit(0);
}

// Every id stays what it is. Only root may ask that for more than its own.
void map_ids(pid_t holder, const char* name, unsigned own_id) {
  const auto write_to = [&](const char* file, const std::string& text) {
    return (std::ofstream(strf("/proc/{}/{}", holder, file)) << text << std::flush).good();
  };
  std::string all;
  std::ifstream ours(strf("/proc/self/{}", name));
  for (std::uint64_t first = 0, outside = 0, count = 0; ours >> first >> outside >> count;)
    all += strf("{0} {0} {1}\n", first, count);
  if (write_to(name, all)) return;
  write_to("setgroups", "deny");
  write_to(name, strf("{0} {0} 1\n", own_id));
}

}  // namespace

Overlay::Overlay(const std::string& scratch, const ViewPlaces& places, const FileChanges* changes) {
  std::array<int, 2> ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0) holder_ = fork();
  if (holder_ == 0) hold_view(ends[1], scratch, places, changes);
  socket_ = ends[0];
  close(ends[1]);
  const auto open_its = [&](const char* name) {
    return open(strf("/proc/{}/{}", holder_, name).c_str(), O_RDONLY | O_CLOEXEC);
  };
  std::string news = holder_ < 0 ? std::strerror(errno) : hear();
  if (news == kNeedsIds) {
    map_ids(holder_, "uid_map", geteuid());
    map_ids(holder_, "gid_map", getegid());
    user_namespace_ = open_its("ns/user");
    say(socket_, kIsReady);
    news = hear();
  }
  if (news == kIsReady && (mount_namespace_ = open_its("ns/mnt")) >= 0 && (root_ = open_its("root")) >= 0) return;
  end_holder();
  throw Error(news == kIsReady ? "/proc does not show our own processes" : news, "");
}

std::string Overlay::hear() const {
  constexpr int kPatienceMs = 120'000;  // Copying a large build takes seconds, and a dead network disk for ever.
  std::array<char, 4096> text{};
  pollfd source{socket_, POLLIN, 0};
  const ssize_t size =
      TEMP_FAILURE_RETRY(poll(&source, 1, kPatienceMs)) > 0 ? recv(socket_, text.data(), text.size(), 0) : 0;
  return size > 0 ? std::string(text.data(), size) : "the mounts could not be made";
}

void Overlay::end_holder() {
  for (const int descriptor : {socket_, user_namespace_, mount_namespace_, root_}) close(descriptor);
  if (holder_ > 0 && kill(holder_, SIGKILL) == 0) waitpid(holder_, nullptr, 0);
}

int Overlay::enter() const {
  const bool is_inside = (user_namespace_ < 0 || setns(user_namespace_, CLONE_NEWUSER) == 0) &&
                         setns(mount_namespace_, CLONE_NEWNS) == 0 && fchdir(root_) == 0 && chroot(".") == 0;
  return is_inside ? 0 : errno;
}

std::vector<ViewFolder> Overlay::layers() const {
  std::vector<ViewFolder> layers;
  for (const auto& layer : std::filesystem::directory_iterator(strf("/proc/{}/cwd/layers", holder_))) {
    if (exists(layer.path() / "place")) layers.push_back({read_file(layer.path() / "place"), layer.path() / "upper"});
  }
  return layers;
}

}  // namespace hotwarp::experiment
