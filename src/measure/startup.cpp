#include "measure/startup.hpp"

#include <algorithm>

namespace hotwarp::measure {
namespace {

// A launch takes microseconds. A kernel's first launch that takes longer than this is loading the kernel.
constexpr Nanos kLongestLaunchNs = 200'000;
// Making a context takes at least tens of milliseconds, inside whichever call first needs one.
constexpr Nanos kShortestContextCreationNs = 20'000'000;

// cuBLAS and cuDNN load their kernels inside the first call they make, often cudaFree(0). Nothing else makes such a
// call take this long while the GPU is idle.
constexpr Nanos kShortestLibraryLoadNs = 100'000'000;

Nanos first_work_time(const View& timeline) {
  for (const GpuOp& op : timeline.ops) {
    if (!timeline.is_migration(op)) return op.call == kNoIndex ? op.start : timeline.calls[op.call].start;
  }
  return kLatestTime;
}

// A program often fills its buffers with a few kernels and then prepares more on the host. A pause that comes before
// nearly all the GPU's work, and dwarfs every pause after that, is such preparation and not a part of the program's
// loop.
std::vector<Interval> one_off_pauses(const View& timeline) {
  constexpr double kEarlyShare = 0.05;
  constexpr Nanos kDwarfs = 4, kShortestNs = 1'000'000;
  double left_ns = 0;
  for (const GpuOp& op : timeline.ops) left_ns += kEarlyShare * static_cast<double>(op.duration());
  const auto main_work = std::find_if(timeline.ops.begin(), timeline.ops.end(), [&](const GpuOp& op) {
    return (left_ns -= static_cast<double>(op.duration())) < 0;
  });
  if (main_work == timeline.ops.end() || main_work->call == kNoIndex) return {};

  std::vector<Interval> early;
  Nanos reach = timeline.calls.front().end, longest_later_ns = 0;
  const Nanos last_start = timeline.ops.back().start;
  const Index main_call = main_work->call;
  for (auto call = timeline.calls.begin() + 1; call != timeline.calls.end() && call->start < last_start; ++call) {
    const Interval pause{reach, call->start};
    reach = std::max(reach, call->end);
    if (call.index > main_call) longest_later_ns = std::max(longest_later_ns, pause.duration());
    if (call.index <= main_call && pause.duration() >= kShortestNs) early.push_back(pause);
    // Most runs begin with no such pause, and the rest need not be read then.
    if (call.index > main_call && early.empty()) break;
  }
  std::erase_if(early, [&](Interval pause) { return pause.duration() / kDwarfs < longest_later_ns; });
  return early;
}

// A range that repeats is the program's loop, so its first iteration counts whole, even before it reaches the GPU.
Nanos loop_start(const View& timeline, Nanos first_work) {
  std::vector<bool> comes_again(timeline.range_names.size());
  for (const Range& range : timeline.ranges) {
    if (range.start > first_work) comes_again[range.name] = true;
  }
  const auto first = std::find_if(timeline.ranges.begin(), timeline.ranges.end(), [&](const Range& range) {
    return range.start > first_work || comes_again[range.name];
  });
  return first == timeline.ranges.end() ? first_work : std::min(first->start, first_work);
}

}  // namespace

TimeSet loading_times(const View& timeline) {
  std::vector<Interval> times;
  for (const Overhead& overhead : timeline.overheads) {
    if (overhead.kind != Overhead::Kind::kProfiler) times.push_back(overhead);
  }
  std::vector<bool> was_launched(timeline.kernels.size());
  for (const GpuOp& op : timeline.ops) {
    if (op.kind != GpuOp::Kind::kKernel || was_launched[op.what]) continue;
    was_launched[op.what] = true;
    if (op.call != kNoIndex && timeline.calls[op.call].duration() > kLongestLaunchNs)
      times.push_back(timeline.calls[op.call]);
  }
  for (const ApiCall& call : timeline.calls) {
    if (call.duration() < kShortestLibraryLoadNs) continue;
    const ApiRole role = timeline.role(call);
    if (is_bookkeeping(role) || role == ApiRole::kLaunch || timeline.functions[call.function].name == "cudaFree")
      times.push_back(call);
  }
  const Nanos first_work = first_work_time(timeline);
  for (const ApiCall& call : timeline.calls) {
    if (call.start >= first_work) break;
    if (call.duration() < kShortestContextCreationNs || is_sync(timeline.role(call))) continue;
    times.push_back(call);
    break;
  }
  return TimeSet(std::move(times));
}

TimeSet setup_times(const View& timeline, Interval whole) {
  const Nanos first_work = first_work_time(timeline);
  if (first_work == kLatestTime) return {};
  std::vector<Interval> times = one_off_pauses(timeline);
  times.push_back({whole.start, loop_start(timeline, first_work)});

  Index last_launch = 0;
  for (const GpuOp& op : timeline.ops) last_launch = op.call == kNoIndex ? last_launch : std::max(last_launch, op.call);
  // Memory that is allocated before any is freed is not part of a loop, and nor is what is freed after the last launch.
  bool has_freed = false;
  for (Index i = 0; i < timeline.calls.size(); ++i) {
    const ApiCall& call = timeline.calls[i];
    const ApiRole role = timeline.role(call);
    has_freed |= (role == ApiRole::kFree || role == ApiRole::kPoolFree) && call.start > first_work;
    const bool allocates = role == ApiRole::kAllocate || role == ApiRole::kPoolAllocate;
    if (role == ApiRole::kFree
            ? i > last_launch
            : allocates && !has_freed && (role == ApiRole::kAllocate || call.duration() > kPoolHitNs))
      times.push_back(call);
  }
  return TimeSet(std::move(times));
}

TimeSet input_setup_times(const View& timeline) {
  const auto real = std::find_if(timeline.ops.begin(), timeline.ops.end(), [&](const GpuOp& op) {
    if (op.kind != GpuOp::Kind::kKernel) return op.kind == GpuOp::Kind::kGraph;
    return !timeline.classes[op.what].has(Trait::kFills);
  });
  if (real == timeline.ops.end() || real->call == kNoIndex) return {};
  TimeSet calls;
  for (Index i = 0; i <= real->call; ++i) calls.append(timeline.calls[i]);
  return TimeSet({{timeline.calls.front().start, loop_start(timeline, timeline.calls[real->call].start)}}) - calls;
}

}  // namespace hotwarp::measure
