#include "base/system/process.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <random>
#include <tuple>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/files.hpp"
#include "base/system/janitor.hpp"
#include "base/system/process_family.hpp"
#include "base/system/signals.hpp"
#include "base/text.hpp"

namespace hotwarp::inline base {
namespace {

using Clock = std::chrono::steady_clock;
using Ending = ProcessResult::Ending;

constexpr std::size_t kKeptOutputBytes = std::size_t{4} << 20U;

// Ours to read, without blocking. A child that may outlive us gets a file, since it would die of a broken pipe.
class Pipe {
 public:
  explicit Pipe(const std::string& file) {
    if (file.empty()) {
      std::ignore = pipe2(ends_.data(), O_CLOEXEC);
    } else {
      ends_[1] = open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
      ends_[0] = writer() < 0 ? -1 : open(file.c_str(), O_RDONLY | O_CLOEXEC);
    }
    if (reader() < 0) throw Error(strf("cannot start a program: {}", std::strerror(errno)), "");
    fcntl(reader(), F_SETFL, O_NONBLOCK);
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    for (const int end : ends_) close(end);
  }

  int reader() const { return ends_[0]; }
  int writer() const { return ends_[1]; }

  int unread_bytes() const {
    int count = 0;
    ioctl(reader(), FIONREAD, &count);
    return count;
  }

  // At most one pipe's worth, so that a chatty child cannot hold off a time-out.
  std::string_view take() {
    const ssize_t count = read(reader(), buffer_.data(), buffer_.size());
    return {buffer_.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
  }

 private:
  std::array<int, 2> ends_{-1, -1};
  std::array<char, 65536> buffer_{};
};

std::vector<std::string> child_environment(const ProcessSpec& spec) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!spec.environment.contains(std::string(*entry, std::strcspn(*entry, "=")))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : spec.environment) {
    if (value) entries.push_back(name + "=" + *value);
  }
  return entries;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = const_cast<char*>(words[i].c_str());
  return pointers;
}

// As in the child of `posix_spawn`, none of our handlers may run in the memory that it shares with us.
int start_as_child(const ProcessSpec& spec, int output, char* const* words, char* const* variables,
                   const sigset_t& mask) {
  for (int number = 1; number < NSIG; ++number) {
    if (struct sigaction action = {}; sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      signal(number, SIG_DFL);
  }
  setsid();
  // Opening a named pipe would wait for ever, and with every signal blocked, if its writer has already gone.
  const int input = open(spec.input_file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  fcntl(input, F_SETFL, 0);
  if (input < 0 || dup2(input, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0)
    return errno;
  if (const int error = spec.before_starting ? spec.before_starting() : 0) return error;
  if (!spec.working_folder.empty() && chdir(spec.working_folder.c_str()) != 0) return errno;
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  execvpe(words[0], words, variables);
  return errno;
}

// Returns errno. The child has no terminal, so Ctrl-C reaches it through us alone and a prompt cannot stop it.
int spawn(const ProcessSpec& spec, const std::string& mark, int output, pid_t& child) {
  if (spec.command.empty()) return ENOENT;
  std::vector<std::string> environment = child_environment(spec);
  environment.push_back(mark);
  const std::vector<char*> words = pointers_to(spec.command), variables = pointers_to(environment);
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  volatile int error = 0;
  const pid_t id = vfork();  // A fork would copy the page tables of a large analysis.
  if (id == 0) error = start_as_child(spec, output, words.data(), variables.data(), mask), _exit(127);
  if (id < 0) error = errno;
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if (id > 0 && error != 0) waitpid(id, nullptr, 0);
  if (error == 0) child = id;
  return error;
}

class Child {
 public:
  explicit Child(const ProcessSpec& spec) : spec_(spec), output_(spec.lasting_log), echoes_(spec.echo) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (id_ == 0 || has_ended_) return;
    kill(-id_, SIGKILL);  // An exception is passing.
    waitpid(id_, nullptr, 0);
  }

  ProcessResult run() && {
    if (waiting_interrupts() > 0) return {Ending::kInterrupted};
    if (const int error = spawn(spec_, mark_, output_.writer(), id_)) return {Ending::kNotStarted, error};
    const Leftover leftover(id_, mark_);
    const auto is_late = [&] { return spec_.timeout_s && seconds_since(start_) > *spec_.timeout_s; };
    bool is_enough = false;
    while (!has_ended_ && waiting_interrupts() == 0 && !is_late() && !is_enough) {
      wait_a_moment();
      is_enough = !has_ended_ && spec_.is_enough && spec_.is_enough();
    }
    if (is_enough && !spec_.lasting_log.empty()) {
      has_ended_ = true;  // Or the destructor would kill it.
      result_ = {Ending::kLeftRunning, id_, std::move(result_.output)};
    } else if (!has_ended_) {
      if (spec_.before_ending) spec_.before_ending();
      echoes_ &= !is_enough;  // Its complaint at being interrupted would look like a failure.
      end_family(is_enough);
      result_.ending = waiting_interrupts() > 0 ? Ending::kInterrupted
                       : is_enough              ? Ending::kStopped
                                                : Ending::kTimedOut;
    } else if (spec_.ends_all_it_started) {
      end_strays();
    }
    // Only what is there now, since a process that it left behind may write for ever.
    for (int unread = output_.unread_bytes(); unread > 0;) unread -= std::max(collect_output(), 1);
    return std::move(result_);
  }

 private:
  static double seconds_since(Clock::time_point then) {
    return std::chrono::duration<double>(Clock::now() - then).count();
  }

  int collect_output() {
    const std::string_view text = output_.take();
    if (echoes_) std::fwrite(text.data(), 1, text.size(), stderr);
    if (spec_.on_output && !text.empty()) spec_.on_output(text);
    std::string& kept = result_.output.append(text);
    if (kept.size() > 2 * kKeptOutputBytes) kept.erase(0, kept.size() - kKeptOutputBytes);
    return static_cast<int>(text.size());
  }

  void wait_a_moment() {
    wait_for_input_or_signal(spec_.lasting_log.empty() ? output_.reader() : -1, spec_.is_enough ? 20 : 50);
    if (int status = 0; !has_ended_ && waitpid(id_, &status, WNOHANG) == id_) {
      has_ended_ = true;
      result_.wall_ns = std::chrono::nanoseconds(Clock::now() - start_).count();
      result_.ending = WIFEXITED(status) ? Ending::kExited : Ending::kSignalled;
      result_.code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
    }
    collect_output();
  }

  // Profilers write their reports on SIGINT, which takes them a few seconds. A program that did no wrong gets the time
  // to save a checkpoint. Another Ctrl-C cuts the wait short.
  void end_family(bool is_patient) {
    const std::array<std::pair<int, double>, 3> signals{
        {{SIGINT, is_patient ? 15 : 5}, {SIGTERM, is_patient ? 30 : 2}, {SIGKILL, 5}}};
    ProcessFamily family(id_, mark_);
    for (const auto& [signal, patience_s] : signals) {
      const int interrupts = waiting_interrupts();
      family.send(signal);
      family.send(SIGCONT);
      const Clock::time_point sent = Clock::now();
      while (seconds_since(sent) < patience_s && waiting_interrupts() == interrupts) {
        wait_a_moment();
        if (has_ended_ && !family.refresh()) return;
      }
    }
    has_ended_ = true;  // Stuck in the driver, so waiting for it would hang.
  }

  // They may hold the GPU's memory, which the next run needs.
  void end_strays() {
    constexpr double kPatienceS = 5;
    ProcessFamily family(id_, mark_);
    for (const auto start = Clock::now(); family.refresh() && seconds_since(start) < kPatienceS; wait_a_moment())
      family.send(SIGKILL);
  }

  // Random, since process ids repeat, and in the name, so that a hotwarp among the children adds its marks to ours.
  static std::string new_mark() {
    std::random_device random;
    return strf("HOTWARP_FAMILY_{}_{}=1", random(), random());
  }

  const ProcessSpec& spec_;
  std::string mark_ = new_mark();
  InterruptHold hold_;
  Pipe output_;
  bool echoes_;
  pid_t id_ = 0;
  Clock::time_point start_ = Clock::now();
  bool has_ended_ = false;
  ProcessResult result_;
};

bool is_executable(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

ProcessResult run_process(const ProcessSpec& spec) { return Child(spec).run(); }

int become(const ProcessSpec& spec) {
  dismiss_janitor();
  execvpe(spec.command.front().c_str(), pointers_to(spec.command).data(), pointers_to(child_environment(spec)).data());
  return errno;
}

std::string ProcessResult::describe() const {
  switch (ending) {
    case Ending::kExited:
      return strf("exited with status {}", code);
    case Ending::kSignalled:
      return strf("was killed by signal {} ({})", code, strsignal(code));
    case Ending::kTimedOut:
      return "ran out of time";
    case Ending::kInterrupted:
      return "was interrupted";
    case Ending::kStopped:
      return "was ended early";
    case Ending::kLeftRunning:
      return "was left running";
    case Ending::kNotStarted:
      break;
  }
  return strf("could not be started ({})", std::strerror(code));
}

std::vector<int> open_descriptors() {
  std::vector<int> found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored))
    found.push_back(std::stoi(entry.path().filename()));
  return found;
}

std::optional<std::string> find_on_path(const std::string& name) {
  if (contains(name, "/")) return is_executable(name) ? std::optional(name) : std::nullopt;
  const std::string folders = environment_variable("PATH").value_or("/usr/bin:/bin");
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = strf("{}/{}", folder.empty() ? "." : folder, name);
    if (is_executable(path)) return path;
  }
  return std::nullopt;
}

}  // namespace hotwarp::inline base
