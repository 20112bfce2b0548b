// The result of comparing runs. schemas/comparison-1.schema.json defines each figure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/analysis.hpp"
#include "result/results.hpp"

namespace hotwarp::inline result {

// From best to worst.
enum class Verdict { kImproved, kUnchanged, kInconclusive, kNotComparable, kRegressed };

std::string_view to_string(Verdict verdict);  // "not_comparable"

constexpr double kConfidence = 0.95;

struct Bounds {
  double low = 0, high = 0;
};

// One figure on both sides. What a side does not have is empty.
struct Change {
  std::optional<double> baseline = {}, candidate = {};
  bool absent_is_zero = false;  // The thing appeared or vanished, as opposed to going unmeasured.

  std::optional<double> delta() const;
  std::optional<double> delta_pct() const;
  double size() const;  // For ranking: the absolute delta, or 0.
};

struct ParityFact {
  enum class State { kMatches, kDiffers, kUnknown };
  enum class Effect { kReported, kInconclusive, kNotComparable };  // Of a difference.

  std::string name;
  std::string baseline, candidate;  // Empty if unknown.
  State state = State::kUnknown;
  Effect effect = Effect::kReported;
  bool is_hash = false;  // Its first few digits say enough.

  std::string label() const;  // The name is for programs, and this for people.
};

struct MetricChange {
  std::string name, unit;
  Change value;
};

struct KernelChange {
  enum class Match { kSameName, kInferred, kAppeared, kVanished };

  std::string name = {}, short_name = {};  // The candidate's, unless it vanished.
  std::string baseline_name = {};
  Match match = Match::kSameName;
  std::string match_evidence = {};
  Change time_ns = {}, launches = {};
  std::string baseline_shape = {}, candidate_shape = {};  // The one that takes most time.
  std::vector<MetricChange> metrics = {};
  std::optional<Cause> cause = {};  // The flaw whose coming or going explains the change.
  std::string explanation = {};     // Empty if the time hardly changed.
};

struct StageChange {
  StagePath path_names;
  Change time_ns = {};  // The host's or the GPU's, whichever is longer.
  Change host_ns = {}, gpu_ns = {}, calls = {};
};

// A line of the user's, found again by its file's name, its function and its text, since its number moves.
struct LineChange {
  SourceLocation location;  // In the candidate, unless it has gone.
  Change time_ns = {};      // The larger of the next two.
  Change gpu_ns = {}, host_ns = {}, wait_ns = {}, launches = {};
};

// A sum over the run: all kernels, one kind of transfer, one API function or one operator.
struct TotalChange {
  enum class Part { kKernels, kGraphs, kTransfers, kIdle, kOther };

  std::string name;
  Change time_ns = {}, count = {};
  Part part = Part::kOther;  // Of the run, in `totals`.
};

// A finding of the baseline, and what became of it.
struct Prediction {
  Cause cause;
  std::string kernel, title;
  Estimate predicted_ns;
  std::optional<double> gained_ns;  // By its kernel, or else by the whole run.
  bool is_by_kernel;
  bool is_resolved;         // The candidate no longer has it, and is faster.
  bool has_shrunk = false;  // The candidate still has it, but its own evidence fell.
};

// A figure with its verdict.
struct Judgement {
  enum class Subject { kRun, kKernel, kStage, kMetric, kCount };

  Subject subject = Subject::kRun;
  std::string name = {}, unit = "ns";
  Change value = {};
  std::optional<Bounds> interval_pct = {};  // Of the change. Empty where the noise is unknown.
  std::size_t baseline_samples = 1, candidate_samples = 1;
  bool higher_is_better = false;
  Verdict verdict = Verdict::kInconclusive;
  bool interval_is_of_steps = false;  // Within one process a side, and so blind to the noise between processes.
  std::optional<double> worst_candidate = {};  // If the candidate's outliers decided the verdict.
};

struct Steps {
  std::string name;  // "frame"
  double baseline = 1, candidate = 1;
  bool is_inferred = false;  // From the launches alone.
  bool are_steady = false;   // Warm-up and one-off events are left out.
};

// A loop within the step, whose time is its iterations times the cost of each.
struct LoopChange {
  std::string name;
  std::optional<SourceLocation> source;  // In the candidate.
  Change per_parent, mean_ns;
};

// What the steady steps leave out.
struct OneTimeChange {
  Change time_ns;
  std::optional<double> repaid_after_steps = {};  // If it grew, and the steps got faster.
};

// The way from the baseline's time to the candidate's, as bars that add up exactly.
struct Waterfall {
  struct Bar {
    std::string name;
    double delta_ns;
  };

  std::string measure;  // What the bars are of: "GPU time".
  double baseline_ns, candidate_ns;
  // The largest few, then the smaller ones together, then whatever of the whole change they leave unexplained.
  std::vector<Bar> bars;
};

// Two runs. If they are not comparable, and that was not overridden, only the labels, verdict and parity are filled.
struct RunComparison {
  std::string baseline_label = {}, label = {};
  Verdict verdict = Verdict::kInconclusive;
  std::vector<std::string> reasons = {};  // Why the verdict is not simply that of the figures.
  Results results = {};
  std::vector<ParityFact> parity = {};
  std::optional<bool> is_controlled = {};  // Both sides' files stayed unchanged while measured; empty if unknown.

  TimeBasis basis = TimeBasis::kKernelSum;
  // Set if the steps are steady, or their numbers differ. Every time and count is then per step.
  std::optional<Steps> per_step = {};
  std::optional<OneTimeChange> one_time = {};
  std::vector<LoopChange> loops = {};
  bool is_interleaved = false;
  std::optional<Judgement> end_to_end = {};
  std::vector<Judgement> gates = {};  // What the verdict rests on, where that is not the whole run.

  std::vector<KernelChange> kernels = {};  // Largest absolute change first, as in the next lists.
  std::vector<StageChange> stages = {};
  std::vector<TotalChange> totals = {}, transfers = {}, api_calls = {}, operators = {};
  std::vector<LineChange> lines = {};
  std::vector<MetricChange> metrics = {};  // Printed by the benchmark.

  std::optional<Cause> cause = {};  // The finding whose coming or going explains most.
  std::vector<std::string> explanations = {};
  std::vector<Prediction> predictions = {};
  std::optional<Waterfall> by_work = {}, by_stage = {};
  std::optional<TimelineView> baseline_view = {}, view = {};  // For drawing.
  Notices notices = {};

  Change total_ns(TotalChange::Part part) const;
};

struct Comparison {
  double threshold_pct = 0;
  bool is_gated = false;
  std::vector<RunComparison> candidates = {};   // Each against the baseline; never empty.
  std::vector<RunComparison> progression = {};  // For the runs of one paste, each against the one before.

  const RunComparison& worst() const;
};

std::string_view to_string(ParityFact::State state);
std::string_view to_string(ParityFact::Effect effect);
std::string_view to_string(KernelChange::Match match);
std::string_view to_string(Judgement::Subject subject);

// "summed kernel time"
std::string_view describe(TimeBasis basis);
// "+12.3%"
std::string format_change(double percent);
// "2.3 times as fast", "12.3% longer": for a time.
std::string describe_speed(const Change& time);
// "1.5 ms", "72%", "12 GB/s", or "-" for nothing.
std::string format_value(std::optional<double> value, std::string_view unit);

}  // namespace hotwarp::inline result
