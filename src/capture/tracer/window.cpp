#include "capture/tracer/window.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "capture/tracer/embedded_tracer.hpp"
#include "inject/tracer/trace_format.hpp"
#include "nvidia/nvidia_tools.hpp"

namespace hotwarp::capture {
namespace {

std::string tracer_in(const std::string& folder) { return folder + "/libhotwarp_tracer.so"; }

void make_private_folder(const std::string& path) {
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST)
    throw Error(strf("cannot make {}: {}", path, std::strerror(errno)), "Choose a place that can be written to.");
}

}  // namespace

void set_up_tracer(const std::string& folder) {
  make_private_folder(folder);
  write_file_atomically(tracer_in(folder), embedded_tracer());
  for (const char* name : {trace::kOrderFile, trace::kAliveFile}) {
    const std::string path = strf("{}/{}", folder, name);
    ::close(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  }
}

void inject_for_ranges(const std::string& folder, ProcessSpec& spec) {
  spec.environment[trace::kFolderVariable] = folder;
  spec.environment["NVTX_INJECTION64_PATH"] = tracer_in(folder);
}

void inject(const std::string& folder, ProcessSpec& spec) {
  inject_for_ranges(folder, spec);
  spec.environment["CUDA_INJECTION64_PATH"] = tracer_in(folder);
  spec.environment[trace::kFoundCuptiVariable] = join(nvidia::find_cupti_libraries(), ":");
}

Window::Window(const std::string& folder, Holding holding) : holding_(holding) {
  const std::string order_path = strf("{}/{}", folder, trace::kOrderFile);
  const std::string last = read_file(order_path);
  order_file_ = open(order_path.c_str(), O_WRONLY | O_CLOEXEC);
  if (flock(order_file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(order_file_);
    throw Error("another `hotwarp attach` is tracing this job", "Wait until it has ended.");
  }
  number_ = 1 + (last.size() > 2 ? std::strtoul(&last[2], nullptr, 10) : 0);
  path_ = strf("{}/{}", folder, trace::window_name(number_));
  leftover_.emplace(path_);
  make_private_folder(path_);
  order(trace::Mode::kSleep);
}

Window::~Window() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  ::close(order_file_);
}

// Always of one length, so that it needs no more of the disk than the first did.
void Window::order(trace::Mode mode, std::uint32_t detailed_launches) const {
  const std::string text =
      strf("{}{}{:010} {:010}\n", static_cast<char>(mode), may_hold() ? '!' : ' ', number_, detailed_launches);
  if (pwrite(order_file_, text.data(), text.size(), 0) < 0)
    throw Error(strf("cannot write to the tracer's control file in {}: {}", path_, std::strerror(errno)),
                "Free some disk space there.");
  fdatasync(order_file_);  // For the other nodes.
}

// A tracer touches its open trace many times a second, so a trace that is not touched belongs to a process that has
// gone.
void Window::close(trace::Mode mode) const {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds kSilence{1}, kLongest{20};
  order(mode);
  std::filesystem::file_time_type latest = std::filesystem::file_time_type::min();
  const Clock::time_point start = Clock::now();
  for (Clock::time_point heard = start; Clock::now() - heard < kSilence && Clock::now() - start < kLongest;) {
    bool is_open = false;
    for (const std::string& path : traces()) {
      if (!path.ends_with(trace::kOpenExtension)) continue;
      is_open = true;
      const std::ifstream revalidates(path);  // NFS keeps a file's times until it is opened.
      std::error_code ignored;
      if (const auto touched = std::filesystem::last_write_time(path, ignored); touched > latest) {
        latest = touched;
        heard = Clock::now();
      }
    }
    if (!is_open) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

bool Window::is_being_traced() const {
  constexpr std::chrono::seconds kSilence{10};  // With room for the clocks of two nodes.
  const std::vector<std::string> paths = traces();
  return std::any_of(paths.begin(), paths.end(), [&](const std::string& path) {
    std::error_code failure;
    const auto touched = std::filesystem::last_write_time(path, failure);
    return path.ends_with(trace::kOpenExtension) && !failure && std::chrono::file_clock::now() - touched < kSilence;
  });
}

std::vector<std::string> Window::traces() const {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) {
    if (entry.path().extension() == trace::kExtension || entry.path().extension() == trace::kOpenExtension)
      paths.push_back(entry.path());
  }
  return paths;
}

}  // namespace hotwarp::capture
