// What is wrong, what to change, and what that would save.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/kernels/counters.hpp"
#include "model/stage_name.hpp"
#include "result/cause.hpp"
#include "result/trials.hpp"

namespace hotwarp::inline result {

// What limits a whole run.
enum class RunBound { kKernel, kTransfer, kLaunch, kHost, kUnknown };

// Whether the inputs show the cause, or only suggest it. Or else the saving follows from a timed replay.
enum class Basis { kPredicted, kHypothesis, kMeasured };

std::string_view to_string(RunBound bound);
std::string_view to_string(Basis basis);

// A counter by its exact name, or a figure from the timeline.
struct Evidence {
  std::string name;
  double value = 0;
  std::string unit = {};
};

struct Estimate {
  double value = 0, low = 0, high = 0;

  Estimate operator*(double factor) const { return {value * factor, low * factor, high * factor}; }
  void operator+=(const Estimate& more) { *this = {value + more.value, low + more.low, high + more.high}; }
};

// The change itself, apart from the words for it, so that it can be worded anew, tried, and recognised again.
struct Fix {
  std::string name = {};                        // "launch_bounds"; empty if no change is proposed.
  std::map<std::string, double> settings = {};  // {"threads", 256}, {"blocks", 4}

  bool operator==(const Fix&) const = default;
};

// What a rule has to say. `backticks` mark code.
struct Advice {
  Cause cause = {};
  Fix fix = {};
  Basis basis = Basis::kPredicted;
  std::string title = {};    // Of a flaw, what the kernel does: "reads global memory uncoalesced".
  std::string summary = {};  // The evidence in a sentence.
  std::vector<Evidence> evidence = {};
  std::string action = {}, why = {}, risks = {};
  std::string expect = {};  // What a new capture shows if the change worked.
  std::optional<SourceLocation> source = {};
  std::optional<Trial> trial = {};  // What the change did, in the program or on a replay of its kernel.
};

// How much work a change to a kernel is.
enum class Effort { kLaunch, kEdit, kRewrite, kReplacement };

// A fault in one kernel, whether or not that kernel matters to the run.
struct Flaw : Advice {
  Estimate saving = {};  // As a fraction of the kernel's own time.
  Effort effort = Effort::kEdit;
};

// A line of host code, and how much of a finding is its own.
struct SiteShare {
  SourceLocation location;
  double pct = 0;
  std::string what = {};  // "`.item()`"
};

struct Finding : Advice {
  std::string kernel = {};
  StagePath stage = {};
  std::optional<Estimate> saving_ns = {};
  std::optional<double> saving_pct = {};  // Of the run. Holds better than the time where tracing slowed the host.
  std::string validation = {};            // The command that would prove it.
  std::optional<double> saving_per_step_ns = {};
  std::vector<SiteShare> sites = {};  // Largest first.
  std::string sketch = {};            // A few lines of code that show the change.
  std::string ceiling = {};           // How fast the kernel could be, and the larger change that comes nearer to it.
  std::string try_command = {};       // The command that would measure the saving with no edit.
  bool only_prepares = false;         // For the next finding, and is not worth making without it.

  // Names the same finding in another run, though lines have moved.
  std::string key() const;
};

struct PlannedChange {
  Cause cause;
  std::string kernel, title;
  Nanos saving_ns, remaining_ns;
  RunBound bound;  // What limits the run after this change.
};

// A real flaw that is not worth fixing, or a hot kernel with none.
struct SetAside {
  std::string kernel;
  std::optional<Cause> cause;
  std::string reason;
};

struct Diagnosis {
  std::vector<Finding> findings;  // Largest saving first, but after any that it needs; those without one last.
  std::vector<PlannedChange> plan;
  std::vector<SetAside> set_aside;
  std::vector<double> what_if_shares = {};  // Of the time that would remain, for each that was asked about.
};

// What each kernel's time would be multiplied by, by its name.
using KernelScales = std::map<std::string, double>;

}  // namespace hotwarp::inline result
