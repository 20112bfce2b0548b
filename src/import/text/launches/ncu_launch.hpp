// One result of Nsight Compute, gathered from its rows in any of the text forms.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "import/text/parsing/limits.hpp"
#include "import/text/parsing/numbers.hpp"
#include "import/text/parsing/units.hpp"
#include "model/environment.hpp"
#include "model/kernels/counters.hpp"

namespace hotwarp::import {

// What the values of one row or column are.
struct Measure {
  // `label` may be a metric's name, a label, or "Label (name)". A label that we don't know serves as the name.
  Measure(std::string_view label, std::string_view unit_text, std::string_view chart = {});

  std::string metric;
  bool is_named = false;  // The text gave the metric's own name.
  bool is_known = true;
  bool has_unit;
  std::optional<Unit> unit;  // Nothing if the unit makes no sense for this metric.
  NumberReader::Kind kind = NumberReader::Kind::kMetric;
};

// What the launches of one text share.
struct LaunchContext {
  NumberReader& numbers;
  MemoryBudget& memory;
  std::shared_ptr<StringPool> metric_names = std::make_shared<StringPool>();
  bool assumed_nanoseconds = false;
  bool busy_is_of_elapsed = false;  // See kIssueSlotsBusy.
};

// Where in the text a result stands, and what tells it from others with the same values. Empty if the text does not
// say.
struct LaunchOrigin {
  std::uint64_t passage = 0;          // A stretch of a profiler's output with no prose in it.
  std::uint64_t process_heading = 0;  // Counted from 1 in console text.
  std::string process = {}, id = {};
  bool has_heading = true;  // Otherwise its name is a guess.
};

class LaunchDraft {
 public:
  LaunchDraft(LaunchContext& context, std::uint64_t passage)
      : origin{passage}, context_(&context), launch_{.metrics = Metrics(context.metric_names)} {}

  // Whether a column with this key says which launch this is, as "kernelname" and "gridsize" do.
  static bool is_fact(std::string_view key);
  void set_fact(std::string_view key, std::string_view value);
  void push_range(std::string_view name);

  // Returns false if the value is unreadable. Of two values for a metric, one under its own name wins, else the first.
  bool set(const Measure& measure, std::string_view value);
  bool has(const Measure& measure) const { return launch_.metrics.get(measure.metric).has_value(); }
  void add_advice(std::string_view advice);

  // Adds the launch's device and program to `environment`.
  ProfiledLaunch finish(Environment& environment) &&;

  const Metrics& metrics() const { return launch_.metrics; }
  // Whether nothing but their values could tell the two apart.
  bool may_be(const LaunchDraft& other) const;
  // Adds what another excerpt of the same launch has.
  void absorb(LaunchDraft other);

  LaunchOrigin origin;

 private:
  void keep(std::string_view metric, double value);
  void set_nvtx_stack(std::string_view cell);
  void note_busy_basis();
  void settle_busy_shares();
  void fill_kernel();

  LaunchContext* context_;
  ProfiledLaunch launch_;
  Device device_;
  std::string program_;
  std::optional<Dim3> grid_, block_;
  std::optional<double> issue_slots_busy_, sm_busy_;
};

}  // namespace hotwarp::import
