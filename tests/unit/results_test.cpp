#include "compare/results/results.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/format.hpp"
#include "experiment/file_digest.hpp"

namespace hotwarp::compare {
namespace {

using enum Results::Outcome;
using Texts = std::vector<std::string>;

constexpr const char* kExited = "exited with status 0";
constexpr const char* kAnswer = "energy 1.52371\n";

Outputs printing(const Texts& texts) {
  Outputs side;
  for (const std::string& text : texts) side.runs.push_back({kExited, {}, text});
  return side;
}

Results judged(const Texts& before, const Texts& after, const ResultOptions& options = {}) {
  return judge_results(printing(before), printing(after), options);
}

// Beside an answer that stays.
Results::Outcome outcome(const std::string& before, const std::string& after) {
  return judged({kAnswer + before, kAnswer + before}, {kAnswer + after}).outcome;
}

TEST(Results, LeaveOutTimingsThatVary) {
  for (const char* line : {"step: {} ms",
                           "Elapsed time = {}",
                           "{} GB/s",
                           "{}it/s",
                           "tokens/s {}",
                           "step_ms={}",
                           "peak {} MB",
                           "took {} (s)",
                           "2026-01-02 10:11:{} begins",
                           "Time {0} ( {0})",
                           "name  runtime  percent\nCopy  {0}  {0}",
                           "kernelTime {}",
                           "at 0x7ff{}000",
                           "complete in {0}m {0}s",
                           "{} hours",
                           "fwd: {} ± 2 ms",
                           "fwd {} +/- 2 ms",
                           "{} GBps",
                           "{} TOPS",
                           "MLUPS: {}",
                           "max mem: {}",
                           "name,bytes,runtime\nCopy,8000000000,0.00{}",
                           "wall = {}",
                           "gpu time: (seconds) {}",
                           "50% done, {0}.5 of total time {0}.7"}) {
    const auto with = [&](int number) { return kAnswer + vstrf(line, fmt::make_format_args(number)); };
    const Results results = judged({with(31), with(32), with(31)}, {with(12)});
    EXPECT_EQ(results.outcome, kAgree) << line << ": " << results.summary;
    EXPECT_FALSE(results.ignored.empty()) << line;
  }
}

TEST(Results, TakeNoNameForProofOfATiming) {
  EXPECT_EQ(outcome("Elapsed 0.56 s", "Elapsed 410 ms"), kAgree);
  EXPECT_EQ(outcome("simulated time 1.23456 s", "simulated time 0.61728 s"), kDiffer);
  EXPECT_EQ(outcome("membrane energy 1.25", "membrane energy 9.9"), kDiffer);
  EXPECT_EQ(outcome("step ms loss\n1 3.1 2.5", "step ms loss\n1 1.2 2.5"), kAgree);
  EXPECT_EQ(outcome("step ms loss\n1 3.1 2.5", "step ms loss\n1 1.2 2.9"), kDiffer);
  EXPECT_EQ(outcome("arrival time 1.25", "arrival time 9.9"), kUnchecked);
  EXPECT_EQ(outcome("velocity 1.25 m/s", "velocity 9.9 m/s"), kDiffer);
  EXPECT_EQ(outcome("lifetime 1.25", "lifetime 9.9"), kDiffer);
  EXPECT_EQ(
      judged({"time 3 ms loss 2.501", "time 4 ms loss 2.502", "time 4 ms loss 2.501"}, {"time 1 ms loss 3.1"}).summary,
      "`loss` is 3.1, not 2.501");
}

TEST(Results, CountEveryLineThatComesGoesOrChanges) {
  for (const auto& [before, after] : std::vector<std::pair<std::string, std::string>>{
           {"", "Verification failed"},
           {"converged", ""},
           {"sorted True", "sorted False"},
           {"md5 9e107d9d372bb682", "md5 9e107d9d372bb683"},
           {"accuracy 0.9", "accuracy 0.8"},
           {"hits 123456789", "hits 123456790"},
           {"x 1\nx 2\nx 3", "x 1\nx 2"},
           {"sum 0.000", "sum 5.000"},
           {"cross section 1.2e-31", "cross section 9.9e-31"},
           {"residual 1.5e-9", "residual 1.5e-3"},
           {" 10% loss=0.9\r100% loss=0.25", " 10% loss=0.9\r100% loss=nan"},
           {"max 3.5", "max inf"}}) {
    EXPECT_EQ(outcome(before, after), kDiffer) << before << " / " << after;
  }
  EXPECT_EQ(judged({3, "ant\nbee"}, {"bee\nant"}).outcome, kDiffer);
}

TEST(Results, LetNoChangeHideBesideNoise) {
  const auto beside_answer = [](Texts texts) {
    for (std::string& text : texts) text.insert(0, kAnswer);
    return texts;
  };
  const Texts named = beside_answer({"run brisk-otter", "run calm-heron"});
  EXPECT_EQ(judged(named, beside_answer({"run proud-lynx"})).outcome, kAgree);
  EXPECT_EQ(judged(named, beside_answer({"run proud-lynx\ndid not converge"})).outcome, kDiffer);
  EXPECT_EQ(judged(beside_answer({"loss 1.0", "loss 1.2", "loss 0.8"}), beside_answer({"loss 1.9"})).outcome,
            kUnchecked);
}

TEST(Results, AllowRoundingAndWhatATerminalHides) {
  EXPECT_EQ(outcome("sum 1234.5678", "sum 1234.5691"), kAgree);
  EXPECT_EQ(outcome("loss 2.345", "loss 2.346"), kAgree);
  EXPECT_EQ(outcome("MaxAbsDiff = 1.8e-09", "MaxAbsDiff = 3.1e-09"), kAgree);
  EXPECT_EQ(outcome("/old/tree/a.py:12: note", "/new/tree/a.py:14: note"), kAgree);
  EXPECT_EQ(outcome("a  1\r\n", "\x1b[1ma 1\x1b[0m\n"), kAgree);
  EXPECT_EQ(judged({"loss 2.013"}, {"loss 2.017"}, {.precision_pct = 1}).summary, "`loss` within 0.2%");
  EXPECT_EQ(judged({"loss 2.013\nv1"}, {"loss 2.013\nv2"}, {.ignored = {"^v\\d"}}).outcome, kAgree);
}

TEST(Results, AgreeOnlyOnWhatWasComputed) {
  for (const char* text :
       {"", "Done", "n = 4096, lr = 0.01, alpha = 0.125", "step 101\nstep 102\nstep 103", "loss nan"})
    EXPECT_EQ(judged({text, text}, {text}).outcome, kUnchecked) << text;
  for (const char* text : {"Test PASSED", "Max error: 0", "sha 9e107d9d372bb682", "hits 48213"})
    EXPECT_EQ(judged({text, text}, {text}).outcome, kAgree) << text;
  EXPECT_EQ(outcome("loss nan", "loss nan"), kUnchecked);

  Outputs early = printing({"dt 6.173e-4\ndt 6.173e-4\n"});
  early.runs[0].early_lines = 1;
  EXPECT_EQ(judge_results(early, early, {}).outcome, kUnchecked);
}

TEST(Results, AgreeOnAnErrorThatStaysTiny) {
  EXPECT_EQ(judged({"Error 4.79e-10"}, {"Error 7.81e-10"}).outcome, kAgree);
  EXPECT_EQ(judged({"Error 4.79e-10"}, {"Error 4.03e-06"}).outcome, kDiffer);
}

TEST(Results, TakeAPrintedBlockSizeForNoResult) {
  const auto launching = [](const std::string& text, std::uint32_t grid, std::uint32_t block) {
    Outputs side = printing({kAnswer + text});
    side.shapes = {{"stencil", {{grid}, {block}}}, {"sum", {{8}, {64}}}, {"fill", {{8}, {256}}}};
    return side;
  };
  const Outputs before = launching("grid 512, block 64", 512, 64);
  EXPECT_EQ(judge_results(before, launching("grid 128, block 256", 128, 256), {}).outcome, kAgree);
  EXPECT_EQ(judge_results(before, launching("grid 128, block 64", 128, 64), {}).outcome, kDiffer);
  EXPECT_EQ(judge_results(before, launching("grid 128, block 32", 128, 256), {}).outcome, kDiffer);
  Outputs derived = launching("", 128, 256);
  derived.runs[0] = {kExited, {}, "tile 252\n" + derived.runs[0].printed, 1};
  Outputs earlier = launching("", 512, 64);
  earlier.runs[0] = {kExited, {}, "tile 60\n" + earlier.runs[0].printed, 1};
  EXPECT_EQ(judge_results(earlier, derived, {}).outcome, kAgree);
  EXPECT_EQ(judge_results(launching("n 64", 1, 64), launching("n 32", 1, 32), {}).outcome, kDiffer);
}

TEST(Results, DoubtASteadyShiftThatNoRehearsalExplains) {
  const auto training = [](double first, double scale, bool is_rehearsal) {
    std::string text;
    for (int step = 0; step < 10; ++step) text += strf("loss {:.3f}\n", scale * (3 - 0.1 * step));
    Outputs side = printing({text});
    side.first_steps = {{.is_rehearsal = is_rehearsal, .tensors = {{"loss", 0, "loss", first, {first}}}}};
    return side;
  };
  EXPECT_EQ(judge_results(training(3, 1, false), training(3.0001, 0.99, false), {}).outcome, kAgree);
  EXPECT_EQ(judge_results(training(3, 1, false), training(3.0001, 0.95, false), {}).outcome, kUnchecked);
  EXPECT_EQ(judge_results(training(3, 1, true), training(3.0001, 0.95, true), {}).outcome, kAgree);
}

TEST(Results, CheckEveryRunAndToItsEnd) {
  Outputs after;
  for (int run = 0; run < 50; ++run) keep_run({kExited, {}, run == 37 ? "FAILED" : "PASSED"}, after);
  EXPECT_EQ(judge_results(printing({"PASSED"}), after, {}).summary, "`FAILED` is new");
  EXPECT_LT(after.runs.size(), 10);
  for (int run = 0; run < 20; ++run) keep_run({kExited, {}, "PASSED\nretried"}, after);
  keep_run({kExited, {}, "WRONG"}, after);
  EXPECT_EQ(after.runs.back().printed, "WRONG");

  const Outputs stopped{{{.printed = "loss 2.513\nloss 1"}}}, whole = printing({"loss 2.513\nloss 1.753\nsum 7.31\n"});
  EXPECT_EQ(judge_results(whole, stopped, {}).summary, "it was stopped before its end");
  EXPECT_EQ(judge_results(whole, {{{.printed = "loss 2.9\n"}}}, {}).outcome, kDiffer);
  EXPECT_EQ(judge_results(whole, {{{"exited with status 1", {}, whole.runs[0].printed}}}, {}).outcome, kDiffer);
}

TEST(Results, NeitherTakeNoiseForAChangeNorHideOneInIt) {
  std::mt19937 random(1);
  const auto runs = [&](double mean, double spread) {
    std::normal_distribution<double> loss(mean, spread);
    Texts all(3);
    for (std::string& text : all) text = strf("loss {}\nloss {}\nloss {}\n", loss(random), loss(random), loss(random));
    return all;
  };
  int agreed = 0;
  for (int i = 0; i < 200; ++i) {
    agreed += judged(runs(2, 0.002), runs(2, 0.002)).outcome == kAgree ? 1 : 0;
    EXPECT_EQ(judged(runs(2, 0.002), runs(2.2, 0.002)).outcome, kDiffer);
    EXPECT_NE(judged(runs(2, 0.2), runs(2.5, 0.2)).outcome, kAgree);
  }
  EXPECT_GE(agreed, 198);
}

TEST(Results, SeeAFailureEvenWithoutASeed) {
  const auto run = [](double weight, const std::string& text) {
    Outputs side = printing({text});
    side.first_steps = {{.tensors = {{"weights", 0, "w", 1, {weight}}}}};
    return side;
  };
  const Outputs before = run(1, "loss 2.513");
  EXPECT_EQ(judge_results(before, run(-1, "loss 7.931"), {}).summary, "the two runs began with other weights");
  for (const char* text : {"loss nan", "loss 2.513\nFAILED"})
    EXPECT_EQ(judge_results(before, run(-1, text), {}).outcome, kDiffer) << text;
}

Results::Outcome of_files(const std::string& before, const std::string& after) {
  const auto run = [](const std::string& content) {
    return RunOutputs{kExited, {}, "", 0, RunOutputs::Listing::kByView, {experiment::digest("out", content, false)}};
  };
  return judge_results({{run(before), run(before)}}, {{run(after)}}, {}).outcome;
}

TEST(Results, FindOneWrongNumberInALargeFile) {
  std::mt19937 random(2);
  std::vector<float> field(100'000);
  for (float& value : field) value = std::normal_distribution<float>()(random);
  const auto as_npy = [](const std::vector<float>& values) {
    return std::string("\x93NUMPY\1\0\x40\0{'descr': '<f4'}\n", 27) +
           std::string(reinterpret_cast<const char*>(values.data()), sizeof(float) * values.size());
  };
  const auto as_text = [](const std::vector<float>& values) {
    std::string text;
    for (std::size_t i = 0; i < values.size(); ++i) text += strf("{},{:.7e}\n", i, values[i]);
    return text;
  };
  std::vector<float> rounded = field, wrong = field, swapped = field, lost = field;
  for (float& value : rounded) value *= 1 + 1e-6F * std::normal_distribution<float>()(random);
  wrong[random() % field.size()] += 0.1F;
  std::swap(swapped[5], swapped[6]);
  lost[7] = NAN;
  for (const auto& write : std::vector<std::function<std::string(const std::vector<float>&)>>{as_npy, as_text}) {
    EXPECT_EQ(of_files(write(field), write(rounded)), kAgree);
    for (const auto& other : {wrong, swapped, lost}) EXPECT_EQ(of_files(write(field), write(other)), kDiffer);
  }
  EXPECT_EQ(of_files(as_npy(field).substr(8), as_npy(rounded).substr(8)),
            kDiffer);  // Bytes that have no known numbers.
}

TEST(Results, SeeTrainingDivergeAfterItsFirstSteps) {
  const auto training = [](double first, const std::string& last_loss, std::size_t runs) {
    std::string text;
    for (int step = 0; step < 9; ++step) text += strf("loss {:.3f}\n", (first == 3 ? 3 : 2.97) - 0.1 * step);
    Outputs side = printing(Texts(runs, text + "loss " + last_loss));
    side.first_steps = {{.is_rehearsal = true, .tensors = {{"loss", 0, "loss", first, {first}}}}};
    return side;
  };
  EXPECT_EQ(judge_results(training(3, "2.113", 2), training(3.0001, "4.713", 2), {}).outcome, kAgree);
  EXPECT_EQ(judge_results(training(3, "2.113", 2), training(3.0001, "913.7", 2), {}).outcome, kDiffer);
  EXPECT_EQ(judge_results(training(3, "2.113", 1), training(3.0001, "inf", 1), {}).outcome, kDiffer);
}

TEST(Results, AllowTf32ToShrinkTheOutputsOfSeveralLayers) {
  const auto run = [](double output, double rounding, double nudge = 0) {
    FirstSteps steps{.is_rehearsal = true};
    steps.rounding = rounding, steps.nudge = nudge;
    steps.tensors = {{"inputs", 0, "MLP: 1", 1, {1}}, {"outputs", 0, "MLP: 1", output, {output}}};
    return steps;
  };
  const auto outcome_of = [&](double output) {
    Outputs before = printing({"done"}), after = before;
    before.first_steps = {run(1, 0x1p-20), run(1.0001, 0x1p-20, 0x1p-11)};
    after.first_steps = {run(output, 0x1p-11)};
    return judge_results(before, after, {}).outcome;
  };
  EXPECT_EQ(outcome_of(0.995), kAgree);
  EXPECT_EQ(outcome_of(0.98), kDiffer);
}

TEST(Results, AllowACoarserTypeToTurnAdamsUpdatesButNotToChangeTheirSize) {
  const auto run = [](double size, double turn, double rounding, double nudge = 0) {
    FirstSteps steps{.is_rehearsal = true};
    steps.rounding = rounding, steps.nudge = nudge;
    steps.tensors = {{"gradients", 0, "0", 1, {1 + turn / 1000}}, {"updates", 0, "0", size, {size, turn}}};
    return steps;
  };
  const auto outcome_of = [&](double size, double turn, double rounding) {
    Outputs before = printing({"done"}), after = before;
    before.first_steps = {run(1, 0, 0x1p-20), run(1, 0.01, 0x1p-20, rounding)};
    after.first_steps = {run(size, turn, rounding)};
    return judge_results(before, after, {}).outcome;
  };
  EXPECT_EQ(outcome_of(1, 0.3, 0x1p-11), kAgree);
  EXPECT_EQ(outcome_of(1, 0.3, 0x1p-20), kDiffer);
  EXPECT_EQ(outcome_of(1, 1, 0x1p-11), kDiffer);
  EXPECT_EQ(outcome_of(1.1, 0, 0x1p-11), kDiffer);
}

TEST(Results, AllowLaterGradientsToFollowUpdatesThatACoarserTypeTurned) {
  const auto run = [](double turn, double later, double rounding, double nudge = 0) {
    FirstSteps steps{.is_rehearsal = true};
    steps.rounding = rounding, steps.nudge = nudge;
    steps.tensors = {
        {"gradients", 0, "0", 1, {1}}, {"updates", 0, "0", 1, {1, turn}}, {"gradients", 1, "0", 1, {1, later}}};
    return steps;
  };
  const auto outcome_of = [&](double turn, double later) {
    Outputs before = printing({"done"}), after = before;
    before.first_steps = {run(0, 0, 0x1p-20), run(0.01, 0.001, 0x1p-20, 0x1p-11)};
    after.first_steps = {run(turn, later, 0x1p-11)};
    return judge_results(before, after, {}).outcome;
  };
  EXPECT_EQ(outcome_of(0.3, 0.03), kAgree);
  EXPECT_EQ(outcome_of(0.02, 0.03), kDiffer);
  EXPECT_EQ(outcome_of(0.3, 0.4), kDiffer);
}

TEST(Results, LetNoHugeMarkHideTheOtherNumbers) {
  for (const std::string mark : {"dist 3.402823e+38\n", "dist inf\n"}) {
    const std::string before = mark + "dist 12.370001\n", rounded = mark + "dist 12.370002\n";
    const std::string wrong = mark + "dist 52.370001\n";
    EXPECT_EQ(outcome(before, rounded), kAgree) << mark;
    EXPECT_EQ(outcome(before, wrong), kDiffer) << mark;
    EXPECT_NE(of_files(before, rounded), kDiffer) << mark;
    EXPECT_EQ(of_files(before, wrong), kDiffer) << mark;
  }
}

TEST(Results, CompareTheNumbersOfAFileAmongManyInfinities) {
  const auto distances = [](const char* reached, int at) {
    std::string text;
    for (int i = 0; i < 5000; ++i) text += i == at ? reached : "inf\n";
    return text;
  };
  EXPECT_NE(of_files(distances("12.370001\n", 7), distances("12.370002\n", 7)), kDiffer);
  EXPECT_EQ(of_files(distances("12.370001\n", 7), distances("52.370001\n", 7)), kDiffer);
  EXPECT_EQ(of_files(distances("12.370001\n", 7), distances("12.370001\n", 7 + 1021)), kDiffer);
}

TEST(Results, TakeNoResultForAPathOrATimingByWhatStandsBesideIt) {
  EXPECT_EQ(outcome("P/R/F1: 0.913/0.883/0.897", "P/R/F1: 0.913/0.283/0.417"), kDiffer);
  EXPECT_EQ(outcome("top 281:14.37", "top 281:19.91"), kDiffer);
  EXPECT_EQ(outcome("max 9.137 min 1.337", "max 4.137 min 1.337"), kDiffer);
  EXPECT_EQ(outcome("[12.9 s] 9137 matches", "[3.1 s] 17 matches"), kUnchecked);
  EXPECT_EQ(outcome("done in 2 min 5 s", "done in 1 min 7 s"), kAgree);
  EXPECT_EQ(outcome("2026/01/02 begins", "2026/02/03 begins"), kAgree);
  EXPECT_EQ(outcome("01/02/2026 begins", "02/03/2026 begins"), kAgree);
}

TEST(Results, DoubtACandidateThatNeverUpdates) {
  Outputs idle = printing({""});
  idle.first_steps = {{.is_rehearsal = true,
                       .tensors = {{"inputs", 0, "Net, call 1: 0", 1, {1}}, {"outputs", 0, "Net, call 1: 0", 2, {2}}}}};
  Outputs training = idle;
  training.first_steps[0].tensors.push_back({"gradients", 0, "parameter 0", 3, {3}});
  EXPECT_EQ(judge_results(idle, idle, {}).outcome, kAgree);
  EXPECT_EQ(judge_results(training, idle, {}).outcome, kUnchecked);
}

}  // namespace
}  // namespace hotwarp::compare
