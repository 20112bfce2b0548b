// The steps of a program once it has warmed up. docs/profiling.md says how they are found.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/api_role.hpp"
#include "model/kernels/kernel_code.hpp"
#include "result/tables.hpp"

namespace hotwarp::inline result {

enum class StepSource { kNvtx, kTimers, kStacks, kInferred };
std::string_view to_string(StepSource source);

enum class CostKind { kImport, kContext, kLoading, kCompilation, kAutotuning, kOtherWork, kPause, kSetUp };
std::string_view to_string(CostKind kind);

// Of the median step. Unlike times, these have no noise.
struct StepCounts {
  double launches = 0, waits = 0, copied_bytes = 0, allocations = 0;

  void add_calls(ApiRole role, std::uint64_t calls);
};

constexpr auto kStepCounts = std::to_array<std::pair<std::string_view, double StepCounts::*>>({
    {"launches", &StepCounts::launches},
    {"waits", &StepCounts::waits},
    {"copied_bytes", &StepCounts::copied_bytes},
    {"allocations", &StepCounts::allocations},
});

// Something that repeats.
struct Period {
  std::string name = {};  // Of the range or timer that marks it, if one does.
  std::uint64_t steps = 0;
  Nanos median_ns = 0, mean_ns = 0;  // From one start to the next.
  std::optional<StepCounts> counts = {};
  // The means of a few runs of consecutive steps. Neighbours vary together, so single steps would understate the noise.
  std::vector<double> block_ns = {};
  std::optional<Nanos> p99_ns = {};
};

// A node of the tree of loops. Its times are of its steady iterations, which `steps` counts. If only totals show it,
// that is 0, and it has the mean of all.
struct LoopStats : Period {
  StepSource origin = StepSource::kInferred;
  std::optional<SourceLocation> source = {};
  std::optional<std::uint64_t> parent = {};  // An earlier one.
  std::uint64_t iterations = 0;
  std::optional<double> per_parent = {};  // Inside the step, over the steady steps.
  StagePath stage = {};                   // The range or the timer around each iteration, if there is one.
};

// "main.cu:88", or empty if its line is not known.
std::string loop_place(const LoopStats& loop);
// "frame (main.cu:88)"
std::string loop_label(const LoopStats& loop);

// A part of the warm-up.
struct OneTimeCost {
  CostKind kind;
  Nanos ns;
  std::string advice = {};  // Only where it would matter even to a long run.
};

// Something between two steady steps that is left out of them.
struct OneOff {
  CostKind kind;
  std::uint64_t after_step;
  Nanos extra_ns;  // Beyond the usual step.
};

// Where each step makes a token for each sequence of a batch.
struct Serving {
  std::optional<Period> first_token = {};  // From a request's first launch. Time in a queue is not seen.
  std::vector<std::int64_t> batch_sizes = {};
  // What a step's products must read, and how long that takes at the memory's peak bandwidth.
  std::optional<double> weight_bytes = {}, least_ns = {};
};

struct SteadyState : Period {
  StepSource source = StepSource::kInferred;
  // Among the loops of its process: this one, and the one that is the step unless the user chooses another.
  std::optional<std::uint64_t> loop, default_loop;
  bool is_chosen = false;  // By --step-at.
  std::string doubt;       // Why the program's own log may show another figure, as a sentence.
  Nanos min_ns = 0, p10_ns = 0, p90_ns = 0, max_ns = 0;
  std::optional<Nanos> untraced_median_ns;
  std::uint64_t untraced_steps = 0;  // Timed while the tracer was detached. They are not among `steps`.
  double covered_pct = 100;          // Of the GPU's work, one-time work aside.
  bool is_judged = false;            // They cover enough for the findings to be about them.

  Nanos warm_up_ns = 0;             // From the first event to the first steady step.
  std::uint64_t warm_up_steps = 0;  // Those that it holds.
  std::vector<OneTimeCost> one_time;
  std::vector<OneOff> one_offs;     // The longest few.
  std::vector<LoopStats> nested;    // The loops around the step and inside it, longest first.
  std::vector<Period> other_kinds;  // Unlike steps that recur between these, such as prefill among decodes.
  std::optional<Serving> serving;

  Tables tables;  // Of the steady steps alone.

  double untraced_mean_ns() const;  // The traced one, if that is not known.
  double one_time_ns() const;       // The warm-up and the one-off events, less the steps that they hold.
};

}  // namespace hotwarp::inline result
