// How hotwarp steers the tracers of a job: through a folder, which reaches every rank on every node and needs no
// privileges. The tracers of a dormant job heed it only if nobody but their own user can write to it.
//
//   libhotwarp_tracer.so
//   order       "MODE WINDOW LAUNCHES", rewritten in place, since NFS is slow to notice a new file. A `!` after the
//               mode, in place of the space, allows the tracer to hold the program
//   alive       touched every few seconds by each tracer
//   window-N/   a trace from each process. While it is missing the order is void, so it ends with whoever gave it
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hotwarp::trace {

constexpr const char* kFolderVariable = "HOTWARP_TRACE_FOLDER";  // Without it the tracer does nothing.
constexpr const char* kDormantVariable = "HOTWARP_DORMANT";
// If the program runs in a copy of its folder: what precedes the real paths there.
constexpr const char* kCopyVariable = "HOTWARP_COPY_ROOT";
// A file to make before the first kernel, once hotwarp has read all that the program has printed until then.
constexpr const char* kFirstLaunchVariable = "HOTWARP_FIRST_LAUNCH";
// Set if PyTorch may be asked for shapes while it captures a graph.
constexpr const char* kDescribeGraphsVariable = "HOTWARP_DESCRIBE_GRAPHS";
// Copies of CUPTI, separated by colons: the user's choice, and those that hotwarp found.
constexpr const char* kChosenCuptiVariable = "HOTWARP_CUPTI";
constexpr const char* kFoundCuptiVariable = "HOTWARP_FOUND_CUPTI";

constexpr const char *kOrderFile = "order", *kAliveFile = "alive";
constexpr int kAlivePeriodS = 2;
constexpr std::string_view kOpenExtension = ".open";  // A trace has it until its end is written.

enum class Mode : char {
  kSleep = 's',  // CUPTI is left alone.
  kTrace = 't',
  kTime = 'p',    // Detached, but for an untraced call at each launch and wait, from which the untraced step follows.
  kFinish = 'f',  // End the trace, and spare the time of detaching: the program is about to be ended.
};

struct Order {
  Mode mode = Mode::kSleep;
  std::uint32_t window = 0;
  std::uint32_t detailed_launches = 0;  // Each time that it changes, this many are to be described in detail.
  bool may_hold = false;  // Detaching may stop the program for seconds, so that no step goes unseen meanwhile.
};

inline std::string window_name(std::uint32_t window) { return "window-" + std::to_string(window); }

// For the tracer.
Order read_order();
std::string window_folder(std::uint32_t window);
void show_alive();
void mark_first_launch();
std::string_view real_path(std::string_view path);  // Of a file that the program names.

}  // namespace hotwarp::trace
