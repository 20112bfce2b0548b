// What is to be tried.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/system/process.hpp"
#include "compare/results/results.hpp"
#include "diagnose/choosing/switches.hpp"

namespace hotwarp::experiment {

struct Knob {
  std::string name;
  std::vector<std::string> values;
};

struct TryOptions {
  std::vector<std::string> program;  // With its {KNOB}s.
  std::string build, build_folder = ".";
  std::vector<const diagnose::Switch*> fixes;
  std::vector<Knob> knobs;
  std::vector<std::string> check;
  compare::ResultOptions results;
  double budget_s = 300;
};

// These throw Error for what cannot be tried.
std::vector<Knob> parse_knobs(const std::vector<std::string>& texts, bool has_build);
std::vector<const diagnose::Switch*> parse_fixes(const std::vector<std::string>& lists, bool has_build);

struct Variant {
  std::vector<const diagnose::Switch*> switches = {};
  std::map<std::string, std::string> knobs = {};

  bool operator==(const Variant&) const = default;
  bool is_empty() const { return switches.empty() && knobs.empty(); }
  Trial describe(const TryOptions& options) const;
  std::vector<std::string> hook_switches() const;
  double tolerance_pct() const;
  bool needs_own_build(const TryOptions& options) const;

  void apply_to_program(const TryOptions& options, ProcessSpec& spec) const;
  ProcessSpec build_command(const TryOptions& options) const;
};

// The program as it is. A knob that a command names has its first value.
Variant baseline_variant(const TryOptions& options);

// Those that were asked for or, with none, those that apply; the largest predicted saving first.
std::vector<Variant> choose_variants(const TryOptions& options, const Analysis& baseline);

// The best of each group together. `winners` has the best first.
Variant combine(const std::vector<Variant>& winners);

std::optional<double> predicted_saving_pct(const Variant& variant, const Analysis& baseline);

}  // namespace hotwarp::experiment
