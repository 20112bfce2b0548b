// A loop of the program, as the launches that each of its iterations made, and the three things that can show one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "measure/loops/launch_sequence.hpp"
#include "measure/stage_tree.hpp"
#include "result/steady_state.hpp"

namespace hotwarp::measure {

// Consecutive launches, by their indexes in the LaunchSequence.
struct Span {
  Index first = 0, end = 0;
  bool is_last = false;  // The loop was left after it.

  Index size() const { return end - first; }
};

struct Iteration : Span {
  enum class Kind : std::uint8_t { kSteady, kSlow, kUnlike };

  Kind kind = Kind::kSteady;
  bool is_cut = false;       // A part of it is untimed, so it tells nothing.
  bool lacks_usual = false;  // It is unlike the others in what it leaves out.
  std::uint8_t work = 0;     // Every Launch::Work that it holds.
  Nanos host_start = 0;
  // From when both the host had come to it and the GPU was done with the one before, until the same holds of the next.
  Interval when = {};
  float ns = 0, gpu_ns = 0;  // `ns` is the part of `when` that is analysed.
};

struct Loop {
  StepSource origin = StepSource::kInferred;
  std::string name = {};
  std::optional<SourceLocation> source = {};
  std::uint32_t last_line = 0;
  std::vector<Iteration> iterations = {};
  std::vector<Range> marks = {};  // The range around each iteration, if ranges show it.
  StagePath stage = {};           // Of those, if they have one name.

  // How --step-at names it: by a function that it calls, a line within it, or its own line, function or name.
  enum class Fit : std::uint8_t { kNone, kCallee, kInside, kExact } fit = Fit::kNone;
  std::string words = {};    // What the program calls it: a range's name, or the variable or the condition of a `for`.
  bool is_written = false;   // It was read from the source, which also shows every loop around it.
  bool is_last = false;      // In the source, no other loop follows it or a call that leads to it.
  bool is_internal = false;  // It lies in a model, an operator, an optimiser or an autotuner.
  bool is_librarys = false;  // A library runs it, and calls neither the user's code nor a model.

  // From here on, filled in as it joins the tree.
  Index parent = kNoIndex;
  std::vector<bool> is_usual = {};               // By place: whether most iterations launch it.
  double launches = 0, updates = 0, gpu_ns = 0;  // Of all iterations.
  double alike = 0, steady_ns = 0;  // The iterations that are not unlike, and their time if none were slow.
  double evenness = 0;              // 1 if they all launch equally much.

  bool holds(const SourceLocation& place) const {
    return source && source->file == place.file && source->line <= place.line && place.line <= last_line;
  }
  double share_with(Launch::Work work) const;  // Of the iterations that are alike.
};

constexpr double kEven = 0.9;  // Bunches of iterations that a stray launch makes by chance are at 0.3 to 0.6.
constexpr std::string_view kProfilerStep = "ProfilerStep";  // Even one such range is a step.

// A frame is in a loop when it comes back to where it has been.
std::vector<Loop> loops_from_stacks(const SiteIndex& sites, const LaunchSequence& sequence, const std::string& wanted);
// A range shows a loop if it holds nearly all that is launched from one time to the next.
std::vector<Loop> loops_from_ranges(const View& timeline, const StageTree& stages, const LaunchSequence& sequence);
// With no launches to go by, a stage shows one if it takes most of the loop around it, and comes more often.
void add_loops_from_totals(const Tables& totals, std::vector<LoopStats>& loops);
// Guesses: cuts at launches that keep coming round, where what lies between them repeats its order.
std::vector<Loop> loops_from_kernel_order(const LaunchSequence& sequence);

}  // namespace hotwarp::measure
