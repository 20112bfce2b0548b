// What the kernel rules need, on real counters of one planted fault each.
#include "diagnose/kernel/rules.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "diagnose/choosing/kernel_opportunities.hpp"
#include "diagnose/kernel/study/study.hpp"
#include "diagnose/kernel/study/trials.hpp"
#include "import/load.hpp"
#include "instructions.hpp"

namespace hotwarp::diagnose {
namespace {

const Profile& planted() {
  static const Profile kProfile = import::load_file(TEST_DATA "/faults.ncu-repz", {});
  return kProfile;
}

bool is_named_by(const Counter& counter, std::string_view name) {
  return counter.name.ends_with('*') ? name.starts_with(counter.name.substr(0, counter.name.size() - 1))
                                     : name == counter.name;
}

template <class Keep>
ProfiledLaunch keeping(ProfiledLaunch launch, Keep keep) {
  Metrics kept;
  launch.metrics.for_each([&](const std::string& name, double value) {
    if (name.starts_with("device__attribute_") || keep(name)) kept.set(name, value);
  });
  launch.metrics = kept;
  if (!keep(metric::kOpcodes.name)) launch.opcodes.clear();
  if (!keep(metric::kMemoryType.name)) launch.code = {};
  return launch;
}

CounterStudy study(const ProfiledLaunch& launch) {
  return study_launch(Counters(launch, planted().environment.devices.front()));
}

TEST(Sass, DecodesTheOpcodesThatNcuCounted) {
  for (const ProfiledLaunch& launch : planted().launches) {
    const Counters counters(launch, planted().environment.devices.front());
    for (const char* opcode : {"LDG", "STG", "LDS", "LDL", "FFMA", "DFMA", "MUFU.RCP", "BAR", "SHFL", "IMAD.HI"}) {
      double decoded = 0;
      for (const Instruction& one : launch.code.instructions)
        decoded += one.sass.opcode().starts_with(opcode) ? one.executed : 0;
      EXPECT_NEAR(decoded, counters.executed({opcode}), 1e-3 * decoded) << launch.kernel.full_name << opcode;
    }
  }
}

TEST(KernelRules, NameTheUnitThatBoundsASoundKernel) {
  ProcessReport report;
  KernelStats& kernel = report.kernels.emplace_back();
  kernel.time.count = kernel.profiled_launches = 1;
  kernel.time.total_ns = 1'000'000;
  kernel.bound = KernelBound::kCompute;
  kernel.figures.dram_pct = 80;
  kernel.units = {{"FP32 pipe", 95}, {"DRAM", 80}};
  Opportunities found;
  std::vector<SetAside> sound;
  find_in_kernels(report, {}, 0, found, sound);
  ASSERT_EQ(sound.size(), 1U);
  EXPECT_EQ(sound.front().reason, "FP32 pipe at 95% of peak, so only less arithmetic will help");
}

TEST(KernelRules, SayWhatAKernelWaitsForIfItIsFarFromItsCeiling) {
  ProcessReport report;
  KernelStats& kernel = report.kernels.emplace_back();
  kernel.time.count = kernel.profiled_launches = 1;
  kernel.time.total_ns = 1'000'000;
  kernel.units = {{"DRAM", 20}};
  kernel.stalls = {{"long_scoreboard", 70}, {"wait", 5}};
  kernel.ceiling = {.time_share = 0.25};
  Opportunities found;
  std::vector<SetAside> sound;
  find_in_kernels(report, {}, 0, found, sound);
  ASSERT_EQ(std::pair(found.size(), sound.size()), std::pair(1UL, 0UL));
  EXPECT_EQ(found.front().finding.summary,
            "its traffic and arithmetic need 25% of its time; its warps wait for global memory 70%");
  // Being ready but not picked is no wait.
  kernel.stalls.insert(kernel.stalls.begin(), {"not_selected", 75});
  found.clear();
  kernel.bound = KernelBound::kOccupancy, kernel.bound_reason = "64 blocks for 132 SMs";
  find_in_kernels(report, {}, 0, found, sound);
  EXPECT_TRUE(
      found.at(0).finding.summary.ends_with("wait for global memory 70%; it is short of warps: 64 blocks for 132 SMs"));
}

TEST(KernelRules, NameTheLinesOfAKernelThatIssuesFarMoreThanItsArithmetic) {
  ProcessReport report;
  KernelStats& kernel = report.kernels.emplace_back();
  kernel.time.count = kernel.profiled_launches = 1;
  kernel.time.total_ns = 1'000'000;
  kernel.bound = KernelBound::kCompute;
  kernel.stalls = {{"not_selected", 70}};
  kernel.hot_lines = {{{"/src/spin.cu", 12}, 40}, {{"/src/spin.cu", 9}, 20}, {{"/src/spin.cu", 30}, 5}};
  kernel.ceiling = {.time_share = 0.3};
  const auto found_with = [&](double pipe_pct, const char* pipe = "FP32 pipe") {
    kernel.units = {{kIssueUnit, 80}, {pipe, pipe_pct}};
    Opportunities found;
    std::vector<SetAside> sound;
    find_in_kernels(report, {}, 0, found, sound);
    return found;
  };
  EXPECT_EQ(found_with(35).at(0).finding.summary,
            "its traffic and arithmetic need 30% of its time; it issues instructions at 80% of the peak rate; of its "
            "samples, spin.cu:12 40%, spin.cu:9 20%");
  EXPECT_TRUE(found_with(70).empty());
  EXPECT_FALSE(found_with(70, kIntegerUnit).empty() || found_with(70, kControlUnit).empty());
}

TEST(KernelRules, LetNeitherASmallFlawNorABusyCacheHideThatAKernelIsFarFromItsCeiling) {
  ProcessReport report;
  KernelStats& kernel = report.kernels.emplace_back();
  kernel.time.count = kernel.profiled_launches = 1;
  kernel.time.total_ns = 1'000'000;
  kernel.bound = KernelBound::kMemory;
  kernel.units = {{"L1 and shared memory", 93}};
  kernel.stalls = {{"lg_throttle", 70}};
  kernel.flaws = {{{.cause = Cause("atomics")}, {0.06, 0.06, 0.06}}};
  for (const double share : {0.04, 0.3}) {
    kernel.ceiling = {.time_share = share};
    Opportunities found;
    std::vector<SetAside> sound;
    find_in_kernels(report, {}, 150'000, found, sound);
    EXPECT_EQ(found.front().finding.cause.is_known(), share > 0.1);
  }
}

ProfiledLaunch planted_with(const std::string& fix) {
  const auto found = std::ranges::find_if(planted().launches, [&](const ProfiledLaunch& one) {
    const std::vector<Flaw> flaws = study(one).flaws;
    return !flaws.empty() && flaws.front().fix.name == fix;
  });
  return planted().launches.at(found - planted().launches.begin());
}

bool is_advised(const ProfiledLaunch& launch, const std::string& fix) {
  return std::ranges::any_of(study(launch).flaws, [&](const Flaw& flaw) { return flaw.fix.name == fix; });
}

TEST(KernelRules, TellFencesFromBarriers) {
  ProfiledLaunch launch = planted_with("balance_warps");
  launch.metrics.set(stall_metric("membar"), launch.metrics.get(stall_metric("barrier")).value());
  launch.metrics.set(stall_metric("barrier"), 0);
  EXPECT_TRUE(is_advised(launch, "fewer_fences"));
  EXPECT_FALSE(is_advised(launch, "balance_warps") || is_advised(launch, "fewer_barriers"));
}

TEST(KernelRules, BlameNoWaitThatOtherWarpsFill) {
  ProfiledLaunch launch = planted_with("balance_warps");
  launch.metrics.set("sm__issue_active.avg.pct_of_peak_sustained_elapsed", 65);
  EXPECT_FALSE(is_advised(launch, "balance_warps"));
}

TEST(KernelRules, AskForMoreBlocksOnlyThanAKernelHas) {
  ProfiledLaunch launch = planted_with("more_blocks");
  launch.metrics.set(metric::kWaves, 0.3), launch.metrics.set(metric::kBlockSize, 32);
  for (const std::uint32_t blocks : {300, 1200}) {
    launch.kernel.shape = {{blocks, 1, 1}, {32, 1, 1}};
    launch.metrics.set(metric::kGridSize, blocks);
    EXPECT_EQ(is_advised(launch, "more_blocks"), blocks == 300);
  }
}

TEST(KernelRules, LeaveSpreadAtomicsAloneWhileTheirUnitIsIdle) {
  ProfiledLaunch launch = planted_with("reduce_in_block");
  for (const double pct : {12, 60}) {
    launch.metrics.set(metric::kBusiestSlice, pct), launch.metrics.set(metric::kAverageAtomics, pct);
    EXPECT_EQ(is_advised(launch, "combine_updates"), pct == 60);
  }
}

TEST(KernelRules, LeaveAtomicsAloneThatNoWarpWaitsFor) {
  ProfiledLaunch launch = planted_with("reduce_in_block");
  for (const char* wait : {"long_scoreboard", "lg_throttle", "drain"}) launch.metrics.set(stall_metric(wait), 0);
  EXPECT_FALSE(is_advised(launch, "reduce_in_block"));
}

TEST(KernelRules, ShareOutNoLastWaveOfBlocksThatEachWorkOnOneItem) {
  ProfiledLaunch launch = planted_with("fill_last_wave");
  launch.metrics.set(metric::kWaves, 5.2), launch.metrics.set(metric::kOccupancy, 80);
  launch.metrics.set(metric::kTheoreticalOccupancy, 100);
  launch.metrics.set(metric::kActiveCycles, 9e5), launch.metrics.set(metric::kBusiestSmCycles, 1e6);
  EXPECT_TRUE(is_advised(launch, "fill_last_wave"));
  launch.opcodes["BAR"] = 100 * Counters(launch, {}).warps();
  EXPECT_FALSE(is_advised(launch, "fill_last_wave"));
}

TEST(KernelRules, AdviseNoGridStrideLoopWhereAllSmsWorkToTheEnd) {
  ProfiledLaunch launch = planted_with("fill_last_wave");
  launch.metrics.set(metric::kOccupancy, 60), launch.metrics.set(metric::kTheoreticalOccupancy, 100);
  launch.metrics.set(metric::kActiveCycles, 9.5e5), launch.metrics.set(metric::kBusiestSmCycles, 1e6);
  for (const double waves : {1.1, 1.6}) {
    launch.metrics.set(metric::kWaves, waves);
    EXPECT_EQ(is_advised(launch, "fill_last_wave"), waves == 1.1);
    for (const Flaw& flaw : study(launch).flaws) EXPECT_FALSE(contains(flaw.action, "grid-stride"));
  }
}

TEST(KernelRules, KeepAsManyItemsUnderWayInLargerBlocks) {
  for (const std::uint32_t shared_bytes : {0, 4}) {
    ProfiledLaunch launch = planted_with("launch_bounds");
    launch.kernel.shape = {{4224, 1, 1}, {32, 1, 1}};
    launch.metrics.set(metric::kGridSize, 4224);
    launch.metrics.set(metric::kBlockSize, 32), launch.metrics.set(metric::kRegisters, 32);
    launch.metrics.set(metric::kTheoreticalOccupancy, 50), launch.metrics.set("launch__occupancy_limit_blocks", 32);
    for (const char* other : {"registers", "shared_mem", "warps"})
      launch.metrics.set(std::string("launch__occupancy_limit_") + other, 64);
    launch.kernel.shared_bytes_per_block = shared_bytes;
    const std::vector<Flaw> flaws = study(launch).flaws;
    const Flaw& flaw = flaws.at(std::ranges::find(flaws, Cause("low_occupancy"), &Flaw::cause) - flaws.begin());
    EXPECT_EQ(flaw.fix.name, "block_size");
    EXPECT_EQ(contains(flaw.action, "an item and shared variables of their own"), shared_bytes > 0);
    EXPECT_EQ(flaw.saving.low == 0, shared_bytes > 0);
    EXPECT_TRUE(contains(flaw.action, "Launch 1,056 blocks of 256")) << flaw.action;
  }
}

TEST(KernelRules, TakeTheStackOfCallsToOtherFilesForNoArray) {
  constexpr std::uint64_t kAbsoluteCall = 0x7943;
  for (const double accesses_per_call : {8, 100}) {
    ProfiledLaunch launch = planted_with("index_with_constants");
    const double calls = Counters(launch, {}).executed({"LDL", "STL"}) / accesses_per_call;
    launch.code.instructions.push_back({.sass = {kAbsoluteCall}, .executed = static_cast<float>(calls)});
    launch.code.is_linked_without_lto = true;
    EXPECT_EQ(study(launch).flaws.at(0).fix.name == "link_time_optimisation", accesses_per_call == 8);
    EXPECT_EQ(is_advised(launch, "index_with_constants"), accesses_per_call == 100);
  }
}

TEST(KernelRules, PromiseNothingWhereBlocksEndAsFastAsTheyCanStart) {
  ProfiledLaunch launch = planted_with("single_precision");
  const auto blocks = static_cast<std::uint32_t>(launch.metrics.get(metric::kDuration).value() / 0.62);
  launch.kernel.shape.value().grid = {blocks, 1, 1};
  launch.metrics.set(metric::kGridSize, blocks);
  for (const Flaw& flaw : study(launch).flaws) EXPECT_LT(flaw.saving.value, 0.05) << flaw.title;
}

TEST(KernelRules, AdviseRegroupingOnlyWhereThreadsPartBeforeTheirLoop) {
  constexpr std::uint64_t kMultiply = 0x223, kBranchBack = 0xFFFFFFFC'00F87947;
  for (const float entering : {8.0F, 32.0F}) {
    ProfiledLaunch launch = planted_with("regroup_work");
    launch.metrics.set(metric::kLanes, 8), launch.metrics.set(metric::kUnpredicatedLanes, 8);
    launch.code = {.architecture = 90,
                   .instructions = {{.sass = {kMultiply}, .executed = 1e3, .threads = entering * 1e3F},
                                    {.sass = {kMultiply}, .offset = 16, .executed = 1e6, .threads = 8e6},
                                    {.sass = {kBranchBack}, .offset = 32, .executed = 1e6, .threads = 8e6}}};
    EXPECT_EQ(std::ranges::count(study(launch).flaws, Cause("divergence"), &Flaw::cause), 1);
    EXPECT_EQ(is_advised(launch, "regroup_work"), entering == 8);
  }
}

TEST(KernelRules, PromiseNothingForSplittingALoopWhoseIterationsFollowEachOther) {
  using namespace instructions;
  for (const Register addend : {kSum, kValue}) {
    ProfiledLaunch launch = planted_with("more_blocks");
    launch.code =
        loop_of({load(kValue, kIn), add(kSum, addend, kValue), store(kOut, kSum), advance(kIn), advance(kOut)});
    const std::vector<Flaw> flaws = study(launch).flaws;
    const auto grid = std::ranges::find(flaws, Cause("small_grid"), &Flaw::cause);
    ASSERT_NE(grid, flaws.end());
    EXPECT_EQ(grid->saving.value == 0 && grid->fix.name.empty(), addend == kSum);
  }
}

TEST(KernelRules, WidenALoopWhoseIterationsFollowEachOtherOnlyIfBlocksWaitForAPlace) {
  using namespace instructions;
  for (const auto& [addend, waves] : {std::pair(kSum, 0.5), {kSum, 4}, {kValue, 0.5}}) {
    ProfiledLaunch launch = planted_with("more_blocks");
    launch.metrics.set(metric::kWaves, waves), launch.metrics.set(metric::kDram, 40);
    Instruction loading = load(kValue, kIn);
    loading.executed = 1e6, loading.threads = 32e6, loading.sectors = loading.ideal_sectors = 4e6;
    launch.code = loop_of({loading, add(kSum, addend, kValue), store(kOut, kSum), advance(kIn), advance(kOut)});
    EXPECT_EQ(is_advised(launch, "widen_accesses"), addend != kSum || waves > 1) << addend << ' ' << waves;
  }
}

TEST(KernelRules, TellAPreferenceForL1FromTooMuchSharedMemory) {
  ProfiledLaunch launch = planted_with("launch_bounds");
  launch.metrics.set("launch__occupancy_limit_registers", 8);
  launch.kernel.shared_bytes_per_block = 3072;
  launch.metrics.set("launch__occupancy_limit_shared_mem", 2), launch.metrics.set(metric::kTheoreticalOccupancy, 3);
  for (const double kilobytes : {8, 228}) {
    launch.metrics.set(metric::kSharedConfigBytes, 1024 * kilobytes);
    EXPECT_TRUE(is_advised(launch, kilobytes == 8 ? "no_cache_preference" : "less_shared_memory"));
  }
}

// A kernel of one millisecond that is bound by its instructions.
ProfiledLaunch computing(ProfiledLaunch launch) {
  double instructions = 0;
  for (const auto& [opcode, count] : launch.opcodes) instructions += count;
  for (const Counter& idle : {metric::kDram, metric::kL2, metric::kL1}) launch.metrics.set(idle, 5);
  launch.metrics.set(metric::kDuration, 1e6);
  launch.metrics.set(metric::kInstructions, instructions);
  launch.metrics.set(metric::kSm, 80);
  return launch;
}

TEST(KernelRules, GiveUpNoWarpsForAFewSpillsBesideABusySm) {
  for (const double spills : {2e5, 2e6}) {
    ProfiledLaunch launch = computing({.opcodes = {{"IADD3", 4e6}, {"LDL", spills}}});
    launch.metrics.set(metric::kSpills, spills), launch.metrics.set(metric::kLocalSectors, 4 * spills);
    launch.metrics.set(metric::kSectors, 1e4);
    EXPECT_EQ(is_advised(launch, "allow_more_registers"), spills > 1e6);
  }
}

TEST(KernelRules, AdviseNoRewriteThatPromisesLessThanItsError) {
  for (const ProfiledLaunch& launch : planted().launches) {
    for (const Flaw& flaw : study(launch).flaws)
      EXPECT_TRUE(flaw.effort < Effort::kRewrite || flaw.saving.value == 0 || flaw.saving.value >= 0.15) << flaw.title;
  }
}

TEST(KernelRules, TellAKernelToStayInFloatOnlyIfItsDataIsFloat) {
  for (const int bytes : {4, 8}) {
    ProfiledLaunch launch = computing({.opcodes = {{"DFMA", 8e6}, {"F2F.F64.F32", 2e4}, {"LDG", 1e5}}});
    launch.code.instructions = {
        {.memory = {Space::kGlobal, true, false, static_cast<std::uint8_t>(bytes)}, .executed = 1e5}};
    EXPECT_EQ(is_advised(launch, "single_precision"), bytes == 4);
  }
}

TEST(KernelRules, RiskNoTileForASmallGridOnTotalsAlone) {
  ProfiledLaunch launch = computing({});
  launch.metrics.set(metric::kInstructions, 1e7), launch.metrics.set(metric::kLoadRequests, 1e6);
  launch.metrics.set(metric::kLoadSectors, 4e6), launch.metrics.set(metric::kDramReadBytes, 1e6);
  launch.metrics.set(metric::kGridSize, 1000), launch.metrics.set(metric::kBlockSize, 256);
  EXPECT_TRUE(is_advised(launch, "tile"));
  launch.metrics.set(metric::kWaves, 1);
  EXPECT_FALSE(is_advised(launch, "tile"));
}

TEST(KernelRules, SeeNoMatrixProductInAFewMultipliesAmongOtherWork) {
  for (const double instructions : {1e7, 1e8}) {
    ProfiledLaunch launch = computing({.opcodes = {{"FFMA", 1e6}, {"LDG", 2e6}}});
    launch.metrics.set(metric::kInstructions, instructions), launch.metrics.set(metric::kDramReadBytes, 1e6);
    launch.metrics.set("dram__bytes_write.sum", 1e6);
    EXPECT_EQ(Work(Counters(launch, planted().environment.devices.front())).is_product, instructions == 1e7);
  }
}

TEST(KernelRules, StageTexelsOnlyIfTheirFetchesHoldTheKernelUp) {
  for (const double l1_pct : {95, 20}) {
    ProfiledLaunch launch = computing({.opcodes = {{"TEX", 1e6}, {"FADD", 2e6}}});
    launch.metrics.set(metric::kLoadRequests, 0), launch.metrics.set(metric::kDramReadBytes, 1e6);
    launch.metrics.set(metric::kGridSize, 1000), launch.metrics.set(metric::kBlockSize, 256);
    launch.metrics.set(metric::kL1, l1_pct), launch.metrics.set(metric::kSm, 60);
    EXPECT_EQ(is_advised(launch, "tile_texture"), l1_pct == 95);
  }
}

TEST(KernelRules, KeepATimedChangeThoughAnotherKernelIsToBeRewritten) {
  ProcessReport report;
  for (const char* name : {"untimed", "timed"}) {
    KernelStats& kernel = report.kernels.emplace_back();
    kernel.name = name, kernel.time.count = kernel.profiled_launches = 1, kernel.time.total_ns = 1'000'000;
    kernel.flaws = {{{.cause = Cause("missing_reuse"), .fix = {"tile"}}, {0.3, 0, 0.4}, Effort::kRewrite}};
  }
  report.kernels.back().flaws.push_back(
      {{.cause = Cause("low_occupancy"), .fix = {"block_size"}, .basis = Basis::kMeasured},
       {0.2, 0.2, 0.2},
       Effort::kLaunch});
  Opportunities found;
  std::vector<SetAside> sound;
  find_in_kernels(report, {}, 0, found, sound);
  EXPECT_EQ(found.at(1).finding.fix.name, "block_size");
}

TEST(KernelRules, AdviseNoFlagForRootsThatAreApproximateAlready) {
  ProfiledLaunch launch = computing({.opcodes = {{"MUFU.RSQ", 1e5}, {"BSSY", 1e5}, {"FFMA", 2e6}}});
  EXPECT_TRUE(is_advised(launch, "fast_roots"));
  launch.opcodes["MUFU.SQRT"] = 1e5;
  EXPECT_FALSE(is_advised(launch, "fast_roots"));
}

TEST(KernelRules, AdviseNoFlagForDivisionsOfDoubles) {
  const ProfiledLaunch doubles = computing({.opcodes = {{"MUFU.RCP64H", 1e5}, {"CALL", 1e5}, {"DFMA", 4e6}}});
  EXPECT_TRUE(is_advised(doubles, "avoid_double_division"));
  const ProfiledLaunch floats =
      computing({.opcodes = {{"MUFU.RCP", 1e5}, {"FCHK", 1e5}, {"CALL", 1e5}, {"FFMA", 4e6}}});
  EXPECT_TRUE(is_advised(floats, "fast_division"));
}

TEST(KernelRules, AdviseNoFlagForDivisionsOfLongIntegers) {
  const ProfiledLaunch longs =
      computing({.opcodes = {{"I2F.U64.RP", 1e5}, {"MUFU.RCP", 1e5}, {"CALL", 1e5}, {"IMAD", 4e6}}});
  EXPECT_TRUE(is_advised(longs, "constant_divisor"));
}

TEST(KernelRules, PromiseOnlyTheOccupancyThatTheNextLimitAllows) {
  const auto expected = [](double registers, double blocks_by_shared_memory) {
    ProfiledLaunch launch = computing({});
    launch.metrics.set(metric::kBlockSize, 32), launch.metrics.set(metric::kRegisters, registers);
    launch.metrics.set(metric::kTheoreticalOccupancy, std::min(32.0, blocks_by_shared_memory) * 100 / 64);
    launch.metrics.set("device__attribute_max_threads_per_multiprocessor", 2048);
    launch.metrics.set("launch__occupancy_limit_blocks", 32);
    launch.metrics.set("launch__occupancy_limit_shared_mem", blocks_by_shared_memory);
    const std::vector<Flaw> flaws = study(launch).flaws;
    const auto found = std::ranges::find(flaws, Cause("low_occupancy"), &Flaw::cause);
    return found == flaws.end() ? "" : found->expect;
  };
  EXPECT_TRUE(contains(expected(32, 64), "to 100%"));
  EXPECT_TRUE(contains(expected(40, 64), "to 75%"));
  EXPECT_TRUE(contains(expected(32, 8), "to 50%"));
}

TEST(KernelRules, QuoteNoOccupancyThatWasNotCounted) {
  KernelStats kernel;
  kernel.shapes.emplace_back().launch.shape = {{40, 1, 1}, {64, 1, 1}};
  kernel.registers_per_thread = 80;
  Trial trial{.name = "block_size", .knobs = {{"threads", "256"}, {"x", "256"}}};
  trial.outcome = Trial::Outcome::kFaster;
  take_trial(trial, kernel);
  EXPECT_EQ(kernel.flaws.at(0).summary, "it has blocks of 64 threads with 80 registers a thread");
}

TEST(KernelRules, BlameTheLineThatIndexesAConstantTable) {
  constexpr std::uint64_t kIndexedLoad = 0x02'000B82, kArgumentLoad = 0xFF'000B82;
  ProfiledLaunch launch{.opcodes = {{"LDC", 2e6}, {"IADD3", 8e6}}};
  launch.code = {.architecture = 90,
                 .instructions = {{.sass = {kArgumentLoad}, .line = 0, .executed = 1e6},
                                  {.sass = {kIndexedLoad}, .offset = 16, .line = 1, .executed = 1e6}},
                 .lines = {{"k.cu", 1}, {"k.cu", 7}}};
  for (const Counter& idle : {metric::kDram, metric::kL2, metric::kL1}) launch.metrics.set(idle, 5);
  launch.metrics.set(metric::kDuration, 1e6);
  launch.metrics.set(metric::kInstructions, 1e7);
  launch.metrics.set(metric::kSm, 95);
  launch.metrics.set("sm__inst_executed_pipe_adu.avg.pct_of_peak_sustained_elapsed", 95);
  launch.metrics.set("sm__issue_active.avg.pct_of_peak_sustained_elapsed", 4);
  const std::vector<Flaw> flaws = study(launch).flaws;
  ASSERT_FALSE(flaws.empty());
  EXPECT_EQ(flaws.front().fix.name, "table_in_shared");
  EXPECT_EQ(flaws.front().source.value().line, 7U);

  launch.metrics.set("sm__issue_active.avg.pct_of_peak_sustained_elapsed", 25);
  EXPECT_TRUE(is_advised(launch, "table_in_shared"));
  launch.metrics.set("sm__issue_active.avg.pct_of_peak_sustained_elapsed", 60);  // Each load then takes one iteration.
  for (const Flaw& flaw : study(launch).flaws) EXPECT_NE(flaw.fix.name, "table_in_shared");
}

TEST(KernelRules, FindTheSameInTheCountersThatTheyListAsInTheFullSet) {
  const std::vector<Counter> listed = counters_to_collect();
  const auto is_listed = [&](std::string_view name) {
    return std::any_of(listed.begin(), listed.end(),
                       [&](const Counter& counter) { return is_named_by(counter, name); });
  };
  for (const ProfiledLaunch& launch : planted().launches) {
    SCOPED_TRACE(launch.kernel.full_name);
    const CounterStudy full = study(launch), own = study(keeping(launch, is_listed));
    EXPECT_TRUE(own.unchecked.empty());
    ASSERT_EQ(own.flaws.size(), full.flaws.size());
    for (std::size_t i = 0; i < full.flaws.size(); ++i) {
      EXPECT_EQ(own.flaws[i].fix, full.flaws[i].fix);
      EXPECT_EQ(own.flaws[i].title, full.flaws[i].title);
      EXPECT_EQ(own.flaws[i].basis, full.flaws[i].basis);
      EXPECT_NEAR(own.flaws[i].saving.value, full.flaws[i].saving.value, 0.005) << full.flaws[i].title;
    }
  }
}

TEST(KernelRules, SayWhatTheyLackInsteadOfTakingItForZero) {
  for (const KernelRule& rule : Listed<KernelRule>::all()) {
    if (rule.needs.empty()) continue;
    const std::vector<Counter>& choices = rule.needs.front();
    if (choices.front().name == metric::kGridSize.name) continue;  // The launch's shape tells it too.
    const auto is_other = [&](std::string_view name) {
      if (name.starts_with("smsp__pcsamp") || name == metric::kWarpLatency.name) return false;  // So do they of stalls.
      return std::none_of(choices.begin(), choices.end(),
                          [&](const Counter& counter) { return is_named_by(counter, name); });
    };
    for (const ProfiledLaunch& launch : planted().launches) {
      const CounterStudy blind = study(keeping(launch, is_other));
      const auto is_own = [&](const auto& one) { return one.cause == rule.cause; };
      for (const Flaw& flaw : blind.flaws)
        EXPECT_TRUE(!is_own(flaw) || (flaw.basis == Basis::kHypothesis && flaw.saving.low == 0)) << flaw.title;
      const auto said = std::find_if(blind.unchecked.begin(), blind.unchecked.end(), is_own);
      ASSERT_NE(said, blind.unchecked.end()) << rule.cause.name();
      EXPECT_EQ(said->missing.front(), choices.front().name);
    }
  }
}

TEST(KernelRules, BlameNoSoundKernelWhicheverCounterIsMissing) {
  constexpr double kNoteworthy = 0.1;
  std::set<std::string_view> names;
  for (const Counter& counter : counters_to_collect()) names.insert(counter.name);
  int sound_kernels = 0;
  for (const ProfiledLaunch& launch : planted().launches) {
    if (const auto flaws = study(launch).flaws; !flaws.empty() && flaws.front().saving.value >= kNoteworthy / 2)
      continue;
    ++sound_kernels;
    for (const std::string_view lost : names) {
      const auto is_kept = [&](std::string_view name) { return !is_named_by({lost}, name); };
      for (const Flaw& flaw : study(keeping(launch, is_kept)).flaws)
        EXPECT_LT(flaw.saving.value, kNoteworthy) << flaw.title << " without " << lost;
    }
  }
  EXPECT_GE(sound_kernels, 2);
}

double best_saving(const CounterStudy& found) { return found.flaws.empty() ? 0 : found.flaws.front().saving.value; }

TEST(KernelRules, PromiseNoMoreOnAChipWithoutDramCounters) {
  // There, the memory system's total leaves DRAM out as well.
  const auto is_there = [](std::string_view name) { return !contains(name, "dram") && name != metric::kMemory.name; };
  int still_found = 0;
  for (const ProfiledLaunch& launch : planted().launches) {
    const CounterStudy full = study(launch), blind = study(keeping(launch, is_there));
    EXPECT_LT(best_saving(blind), best_saving(full) + 0.05) << launch.kernel.full_name;
    still_found += best_saving(blind) > 0.2 && blind.flaws.front().cause == full.flaws.front().cause ? 1 : 0;
    // Without the memory's peak either, nothing is priced.
    EXPECT_TRUE(study_launch(Counters(keeping(launch, is_there), {})).flaws.empty());
  }
  EXPECT_GE(still_found, 12);
}

TEST(KernelRules, ReadThePipesThatBlackwellRenames) {
  for (const ProfiledLaunch& launch : planted().launches) {
    ProfiledLaunch renamed = launch;
    renamed.metrics = Metrics();
    launch.metrics.for_each([&](const std::string& name, double value) {
      renamed.metrics.set(replace_all(replace_all(name, "sm__pipe_alu_", "sm__pipe_aluheavy_"),
                                      "sm__inst_executed_pipe_xu", "sm__pipe_xu_cycles_active"),
                          value);
    });
    EXPECT_EQ(best_saving(study(renamed)), best_saving(study(launch))) << launch.kernel.full_name;
  }
}

}  // namespace
}  // namespace hotwarp::diagnose
