#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>

#include "base/format.hpp"
#include "capture/counter_plan.hpp"
#include "capture/tracer/tracing_cost.hpp"
#include "import/readers.hpp"
#include "inject/tracer/encoder.hpp"
#include "model/runs/timeline_builder.hpp"
#include "nvidia/gpu_access.hpp"

namespace hotwarp {
namespace {

using trace::Tag;

Timeline read_trace(const std::string& bytes) {
  import::ByteSource source = import::ByteSource::from_memory(bytes);
  return std::move(import::read_hotwarp_trace(source, {}).timelines.front());
}

// A launch for each duration, written in falling order of time.
std::string write_trace(const std::vector<std::uint32_t>& durations) {
  trace::Encoder out;
  std::uint64_t start = std::uint64_t{1} << 50U;
  std::uint32_t correlation = 0;
  for (const std::uint32_t duration : durations) {
    start -= std::uint64_t{1} << 33U;
    const auto name = static_cast<std::uint32_t>(out.text(std::string(1 + duration % 300, 'k')));
    const std::uint64_t kernel = out.kernel({name, duration, 1, 1, 32, 1, 1, 16, 0, 0});
    out.write(Tag::kLaunch, trace::Span{start, start + duration}, trace::Correlation{++correlation}, 0, 7, kernel);
    out.write(static_cast<Tag>(200), duration);  // From a later version.
  }
  return out.bytes();
}

TEST(Trace, KeepsEveryLaunchBeforeACut) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint32_t>& durations) {
    const std::string bytes = write_trace(durations);
    RC_ASSERT(read_trace(bytes).ops.size() == durations.size());
    const Timeline cut = read_trace(bytes.substr(0, *rc::gen::inRange(trace::kMagic.size() + 1, bytes.size() + 1)));
    for (std::size_t i = 0; i < cut.ops.size(); ++i) {
      const GpuOp& op = cut.ops[cut.ops.size() - 1 - i];
      RC_ASSERT(op.duration() == durations[i]);
      RC_ASSERT(cut.kernels[op.what].shape.value_or(LaunchShape()).grid.x == durations[i]);
    }
  }));
}

TEST(Trace, RecordsMayStraddleTheReadersChunks) {
  EXPECT_EQ(read_trace(write_trace(std::vector<std::uint32_t>(120'000, 1'000'000'000))).ops.size(), 120'000U);
}

TEST(Trace, DamageAndNewerVersionsAreRefused) {
  trace::Encoder out;
  out.write(Tag::kLaunch, trace::Span{1, 2}, trace::Correlation{1}, 0, 7, 99);
  EXPECT_THROW(read_trace(out.bytes()), Error);
  EXPECT_THROW(read_trace(std::string(trace::kMagic) + static_cast<char>(trace::kVersion + 1)), Error);
}

TEST(Trace, KeepsWhatWaitsForWhat) {
  trace::Encoder out;
  const std::uint64_t wait = out.text("cudaStreamWaitEvent_v3020"), allocate = out.text("cudaMalloc_v3020");
  out.write(Tag::kNewContext, trace::Time{70}, 1);
  out.write(Tag::kCall, trace::Span{10, 80}, trace::Correlation{1}, 1, allocate);
  out.write(Tag::kSyncTarget, trace::Correlation{2}, 5, 13 + 1, 0 + 1);
  out.write(Tag::kCall, trace::Span{90, 95}, trace::Correlation{2}, 1, wait);
  out.write(Tag::kStream, 5, 13, trace::StreamFlag::kNonBlocking);
  out.write(Tag::kContext, 5, 3, 7);
  const Timeline timeline = read_trace(out.bytes());
  ASSERT_EQ(timeline.sync_targets.size(), 1U);
  const SyncTarget& target = timeline.sync_targets.front();
  EXPECT_EQ(timeline.role(timeline.calls.at(target.call)), ApiRole::kStreamWaitEvent);
  EXPECT_EQ(target.event, 0U);
  const Stream& stream = timeline.streams.at(target.stream);
  EXPECT_TRUE(stream.device == 3 && stream.id == 13 && stream.kind == Stream::Kind::kNonBlocking);
  EXPECT_EQ(timeline.overheads.at(0).duration(), 60);
}

TEST(CounterPlan, StaysWithinTheLimitAndReachesEveryKernelOrSaysSo) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint8_t>& launches) {
    TimelineBuilder builder({});
    std::map<std::string, std::uint64_t> counts;
    Nanos now = 0;
    for (const std::uint8_t launch : launches) {
      const std::string name = strf("k{}", launch % 7);
      const Index kernel = builder.kernel({name, name, LaunchShape{{launch % 3U + 1}, {32}}});
      builder.add_kernel({now, now + 10'000}, kernel, builder.stream(0, 7), 0);
      now += 10'000;
      ++counts[name];
    }
    Notices ignored;
    std::vector<Timeline> timelines;
    timelines.push_back(std::move(builder).finish(ignored));
    const capture::CaptureOptions options{.analysis = {.min_share_pct = 0},
                                          .count = *rc::gen::inRange<std::size_t>(1, 30)};
    const capture::CounterPlan plan = capture::plan_counters(
        timelines, options, {}, [](const std::string&) { return true; }, [](const KernelLaunch&) { return false; },
        capture::Numbering::kWithinRange);
    std::size_t profiled = 0, reached = 0;
    for (const capture::CounterRun& run : plan.runs) {
      for (const std::string& kernel : run.kernels) {
        RC_ASSERT(*run.launch_numbers.begin() <= counts[kernel]);
        for (const std::uint64_t number : run.launch_numbers) profiled += number <= counts[kernel] ? 1 : 0;
        ++reached;
      }
    }
    RC_ASSERT(profiled <= options.count);
    RC_ASSERT((reached == counts.size()) == plan.notices.empty());
  }));
}

TEST(CounterPlan, TakesARecordedShapeThatTakesAsLongInPlaceOfAnotherRun) {
  for (const Nanos recorded_ns : {95'000, 30'000}) {
    TimelineBuilder builder({});
    for (Nanos i = 0; i < 10; ++i) {
      const Index kernel = builder.kernel({"move", "move", LaunchShape{{i < 2 ? 293U : 291U}, {32}}});
      builder.add_kernel({i * 100'000, i * 100'000 + (i < 2 ? recorded_ns : 90'000)}, kernel, builder.stream(0, 7), 0);
    }
    Notices ignored;
    std::vector<Timeline> timelines;
    timelines.push_back(std::move(builder).finish(ignored));
    const capture::CounterPlan plan = capture::plan_counters(
        timelines, {}, {}, [](const std::string&) { return true; },
        [](const KernelLaunch& one) {
          return one.shape == LaunchShape{{293}, {32}};
        },
        capture::Numbering::kWholeRun);
    EXPECT_EQ(plan.runs.empty(), recorded_ns > 90'000);
    EXPECT_EQ(plan.replayed.size(), recorded_ns > 90'000 ? 1U : 0U);
  }
}

std::vector<Timeline> steps(const std::vector<Nanos>& durations, int calls_in_each) {
  TimelineBuilder builder({});
  Nanos now = 0;
  for (const Nanos duration : durations) {
    builder.add_range(now, now + duration, builder.range_name("step"), builder.thread(1));
    for (int i = 0; i < calls_in_each; ++i)
      builder.add_call({now + i, now + i + 1}, builder.function("cudaLaunchKernel"), builder.thread(1), 0);
    now += duration;
  }
  Notices ignored;
  std::vector<Timeline> timelines;
  timelines.push_back(std::move(builder).finish(ignored));
  return timelines;
}

TEST(TracingCost, ComesFromTheMedianStepOrNotAtAll) {
  const auto plain = steps({90'000'000, 1'000'000, 1'000'000}, 0);
  EXPECT_EQ(capture::tracing_cost_in_ranges(steps({1'200'000, 1'200'000, 9'000'000}, 100), plain), 2000);
  EXPECT_EQ(capture::tracing_cost_in_ranges(steps({990'000, 990'000}, 100), plain), 0);
  EXPECT_EQ(capture::tracing_cost_in_ranges(steps({4'000'000, 4'000'000, 4'000'000}, 100), plain), 30'000);
  EXPECT_EQ(capture::tracing_cost_in_ranges(steps({1'200'000}, 10), plain), std::nullopt);
  EXPECT_EQ(capture::tracing_cost_in_ranges(steps({50'000'000}, 200), plain), std::nullopt);
}

TEST(GpuAccess, TellsTheObstaclesApart) {
  unsetenv("CUDA_VISIBLE_DEVICES");
  const TemporaryFolder root;
  const auto add = [&](const char* path, const char* content) { write_file_atomically(root.path() + path, content); };
  nvidia::MachineStatus status{.problem = "no answer"};
  const auto obstacle = [&] {
    const auto found = nvidia::find_gpu_obstacle(status, root.path());
    return found ? found->cause : "";
  };
  add("/sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de\n");
  add("/sys/bus/pci/devices/0000:01:00.0/class", "0x068000\n");  // A bridge.
  EXPECT_TRUE(obstacle().starts_with("no NVIDIA GPU was found"));
  add("/sys/bus/pci/devices/0000:01:00.0/class", "0x030200\n");
  EXPECT_TRUE(obstacle().starts_with("this machine has an NVIDIA GPU"));
  add("/proc/driver/nvidia/version", "NVRM");
  EXPECT_TRUE(obstacle().starts_with("the NVIDIA driver is loaded"));
  add("/dev/nvidiactl", "");
  EXPECT_EQ(obstacle(), "");
  status.has_nvidia_smi = true;
  EXPECT_TRUE(obstacle().starts_with("the NVIDIA driver does not respond"));

  EXPECT_EQ(nvidia::may_read_counters(root.path()), std::nullopt);
  add("/proc/driver/nvidia/params", "RmProfilingAdminOnly: 1\n");
  EXPECT_EQ(nvidia::may_read_counters(root.path()), false);
  add("/proc/self/status", "CapEff:\t0000000000200000\n");
  EXPECT_EQ(nvidia::may_read_counters(root.path()), true);
}

}  // namespace
}  // namespace hotwarp
