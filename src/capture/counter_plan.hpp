// Which launches to profile, and how to get from ncu, in few runs of the program, those that cannot be replayed.
//
// One run of ncu takes a set of kernels and a set of launch numbers, counted for each kernel from 1, and profiles
// every pair of the two. Kernels share a run as long as the pairs that nobody asked for stay within the limit.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "capture/timeline/session.hpp"

namespace hotwarp::capture {

struct CounterRun {
  std::vector<std::string> kernels;  // Mangled.
  std::set<std::uint64_t> launch_numbers;
  std::size_t launches = 0;  // How many that comes to.
};

// A launch for the access pass.
struct ChosenLaunch {
  KernelLaunch kernel;
  std::uint64_t number = 0;  // Among its kernel's in the whole run, from 1.
  Nanos start_ns = 0, duration_ns = 0;
  bool is_follower = false;  // It only shows whether the kernel depends on its own previous launch.
};

using CanReplay = std::function<bool(const KernelLaunch&)>;

struct CounterPlan {
  std::vector<KernelLaunch> replayed;  // These need no run of the program.
  std::vector<CounterRun> runs;
  std::vector<ChosenLaunch> accessed;  // In the order that they ran in.
  Notices notices;
};

// Which of a kernel's launches ncu counts.
enum class Numbering { kWithinRange, kWholeRun };

// Chooses the user's own kernels that take the minimum share of the analysed time and `may_matter`. `--kernel` chooses
// by name instead, and those named in `earlier` come first, hot or not. Narrows the timelines to the range asked for.
CounterPlan plan_counters(const std::vector<Timeline>& timelines, const CaptureOptions& options,
                          const std::set<std::string>& earlier,
                          const std::function<bool(const std::string&)>& may_matter, const CanReplay& can_replay,
                          Numbering numbering);

}  // namespace hotwarp::capture
