#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <filesystem>

#include "base/system/files.hpp"
#include "diagnose/kernel/model.hpp"
#include "diagnose/program/schedule.hpp"
#include "model/kernels/kernel_name.hpp"
#include "model/runs/timeline_builder.hpp"
#include "pipeline/source_finder.hpp"

namespace hotwarp {
namespace {

int pick(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high)); }

measure::TimeSet any_times() {
  std::vector<Interval> intervals(pick(0, 6));
  for (Interval& interval : intervals) interval = {pick(0, 50), pick(0, 50)};
  return measure::TimeSet(intervals);
}

TEST(TimeSet, AddsAndSubtractsLikeASet) {
  EXPECT_TRUE(rc::check([] {
    const measure::TimeSet a = any_times(), b = any_times(), both = a + b, rest = a - b;
    Nanos moments = 0;
    for (Nanos time = 0; time < 50; moments += a.contains(time++) ? 1 : 0) {
      RC_ASSERT(both.contains(time) == (a.contains(time) || b.contains(time)));
      RC_ASSERT(rest.contains(time) == (a.contains(time) && !b.contains(time)));
      RC_ASSERT((a & b).contains(time) == (a.contains(time) && b.contains(time)));
      RC_ASSERT(a.before(time) == moments);
    }
  }));
}

TEST(TimeSet, AddsAndSubtractsBusyTimesWithoutStoringThem) {
  EXPECT_TRUE(rc::check([] {
    Timeline whole;
    for (Nanos start = pick(0, 10); start < 50; start += pick(0, 10))
      whole.ops.push_back({{start, start + pick(0, 9)}});
    const View timeline{whole};
    const measure::TimeSet times = any_times(), busy = measure::busy_times(timeline);
    const measure::TimeSet both = with_busy_times(times, timeline), idle = without_busy_times(times, timeline);
    for (Nanos time = 0; time < 60; ++time) {
      RC_ASSERT(both.contains(time) == (times.contains(time) || busy.contains(time)));
      RC_ASSERT(idle.contains(time) == (times.contains(time) && !busy.contains(time)));
    }
  }));
}

TEST(Selection, ShowsWhatEditingACopyWouldLeave) {
  EXPECT_TRUE(rc::check([] {
    std::vector<GpuOp> all(pick(0, 100));
    for (Index i = 0; i < all.size(); ++i) all[i] = {{pick(0, 50), pick(50, 99)}, pick(0, 9) == 0 ? kNoIndex : i, i};
    std::vector<GpuOp> copy = all;
    Selection<GpuOp> shown(all);
    for (int round = pick(0, 4); round > 0; --round) {
      const auto edit = [period = pick(1, 40), later = pick(0, 100)](GpuOp& op, Index index) {
        if (op.end > later) op.end -= 7, op.call -= op.call == kNoIndex ? 0 : 1;
        return index % period != 3;
      };
      shown = shown.where(edit);
      std::vector<GpuOp> kept;
      for (Index i = 0; i < copy.size(); ++i) {
        if (edit(copy[i], i)) kept.push_back(copy[i]);
      }
      copy = kept;
    }
    const auto fields = [](const GpuOp& op) { return std::tuple(op.start, op.end, op.call, op.what); };
    RC_ASSERT(std::ranges::equal(shown, copy, {}, fields, fields));
  }));
}

TEST(TimelineBuilder, GivesTheSiteOfDamagedWorkToNoOther) {
  TimelineBuilder builder({});
  const Index kernel = builder.kernel({"k"}), stream = builder.stream(0, 7);
  builder.add_kernel({10, 20}, kernel, stream, 1);
  builder.set_node_site(3);
  builder.add_kernel({40, 30}, kernel, stream, 1);
  builder.set_node_site(9);
  Notices notices;
  const Timeline timeline = std::move(builder).finish(notices);
  ASSERT_EQ(timeline.ops.size(), 1U);
  EXPECT_EQ(Index{timeline.ops[0].node_site}, 3U);
}

TEST(SourceFinder, GoesOnWithoutAFileThatCannotBeRead) {
  const TemporaryFolder folder;
  const std::string file = folder.path() + "/heat.cu";
  write_file_atomically(file, "first\n  second\n");
  const pipeline::SourceFinder finder(folder.path());
  SourceLocation before{"/build/heat.cu", 2}, after = before;
  finder.add_text(before);
  std::filesystem::remove(file);
  finder.add_text(after);
  EXPECT_EQ(before.text, "second");
  EXPECT_EQ(after.text, "");
}

// Launches on three streams, with host work and device-wide waits between them.
Timeline any_program() {
  TimelineBuilder builder({});
  std::array<Nanos, 3> stream_end{};
  Nanos now = 0;
  for (std::uint32_t id = 1, count = pick(2, 40); id <= count; ++id) {
    const Nanos start = now + Nanos{pick(20, 300)} * 1000;
    if (id > 1 && pick(0, 4) == 0) {
      now = std::max(start, *std::max_element(stream_end.begin(), stream_end.end()));
      builder.add_call({start, now}, builder.function("cudaDeviceSynchronize"), builder.thread(1), id);
      continue;
    }
    const int stream = pick(0, 3);
    const Nanos begins = std::max(start + 5000, stream_end[stream] + 1000);
    stream_end[stream] = begins + Nanos{pick(1, 500)} * 1000;
    builder.add_call({start, now = start}, builder.function("cudaLaunchKernel"), builder.thread(1), id);
    builder.add_kernel({begins, stream_end[stream]}, builder.kernel({"k"}), builder.stream(0, stream), id);
  }
  Notices notices;
  return std::move(builder).finish(notices);
}

TEST(Schedule, ReplaysToItsSpanAndNeverGainsMoreThanIsRemoved) {
  EXPECT_TRUE(rc::check([] {
    const Timeline whole = any_program();
    const measure::ScopedView view = measure::squeezed(measure::view_of_range(View{whole}, ""));
    const View& timeline = view.timeline;
    const measure::Scope& scope = view.scope;
    const diagnose::Schedule schedule =
        diagnose::make_schedule(timeline, scope, {.longest_dispatch_ns = 0, .tracing_ns_per_call = 0});
    const double before = schedule.replay({}).run_ns;
    RC_ASSERT(std::abs(before - static_cast<double>(scope.span.duration())) < 10);

    double removed = 0;
    const diagnose::Edit halve{{},
                               [&](Index /*index*/, diagnose::DeviceNode& step) { removed += step.duration_ns /= 2; }};
    const double gained = before - schedule.replay({&halve}).run_ns;
    RC_ASSERT(gained >= 0 && gained <= removed + 10);
  }));
}

TEST(KernelModel, StopsAtTheNextUnitAndOrdersItsRange) {
  EXPECT_TRUE(rc::check([] {
    const double dram_pct = pick(0, 88);
    ProfiledLaunch launch;
    launch.metrics.set(metric::kDuration, 1e6);
    launch.metrics.set(metric::kDram, dram_pct);
    launch.metrics.set(metric::kSm, pick(0, 100));
    launch.metrics.set(metric::kL1, pick(0, 100));
    const diagnose::KernelModel model(diagnose::Counters(launch, {.sm_count = 132}));
    RC_ASSERT(model.saving({}).value == 0);
    const Estimate saving = model.saving(
        diagnose::FixEffect().keep(diagnose::Unit::kL1, pick(0, 100) / 100.0).keep_latency(pick(0, 100) / 100.0));
    RC_ASSERT(0 <= saving.low && saving.low <= saving.value && saving.value <= saving.high);
    RC_ASSERT(saving.value <= 1 - dram_pct / 100);
  }));
}

TEST(KernelName, DropsTheReturnTypeAndParameters) {
  EXPECT_EQ(kernel_name({"void gemm<float, (int)4>(float*, void (*)(int))"}), "gemm<float, (int)4>");
  EXPECT_EQ(kernel_name({"", "_Z4spmvPKfPfi"}), "spmv");
  EXPECT_EQ(kernel_name({"", "__nv_static_23__f5ec9369_4_s_cu__Z2gov__Z4spmvPf"}), "spmv");  // Static, under -rdc.
  EXPECT_EQ(kernel_name({"", "_ZN32_INTERNAL_f5ec9369_4_s_cu__Z2gov2ns4spmvEPf"}), "ns::spmv");
  EXPECT_EQ(kernel_name({"(anonymous namespace)::fill(int)"}), "fill");
  EXPECT_EQ(kernel_name({"std::enable_if<!T7, void>::type internal::kernel<int>(T1)"}), "internal::kernel<int>");
}

TEST(KernelName, IsShortenedToWhatItDoes) {
  EXPECT_EQ(short_name("at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<float, float, float, "
                       "at::native::MulFunctor<float> >, std::array<char*, 3ul> >"),
            "vectorized_elementwise_kernel<MulFunctor…>");
  EXPECT_EQ(short_name("copy[abi:v1][abi:cw51cXTLSUwv1sDUaKthrqNgqqmjgOR3W3CwAkMXLaJtQYkOIgxJU0]"), "copy");
}

TEST(KernelName, MatchesAcrossToolsButNotAcrossInstances) {
  EXPECT_EQ(match_key("at::native::sum<(int)4, (bool)1>"), match_key("native::sum<4, true>"));
  EXPECT_NE(match_key("sum<4>"), match_key("sum<8>"));
}

}  // namespace
}  // namespace hotwarp
