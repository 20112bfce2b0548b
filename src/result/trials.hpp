// What `hotwarp try` measured. schemas/trials-1.schema.json defines each outcome.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/kernels/kernel_code.hpp"
#include "model/notice.hpp"
#include "result/results.hpp"

namespace hotwarp::inline result {

// One changed program, set against the program as it is.
struct Trial {
  enum class Outcome {
    kFaster,
    kSlower,
    kNoChange,
    kInconclusive,
    kDifferentResults,
    kNoEffect,
    kUnlikeSteps,
    kBuildFailed,
    kCrashed,
    kTimedOut,
    kOutOfMemory,
    kNotTried
  };
  struct Edit {
    std::string text;
    std::string file = {};  // Where it belongs, if that is known.
    std::uint32_t line = 0;
  };

  std::string name;  // "autocast", "BLOCK=256", "autocast+compile"
  std::string title = {};
  std::vector<std::string> switches = {};
  std::map<std::string, std::string> knobs = {};
  Outcome outcome = Outcome::kNotTried;
  std::string reason = {};  // Why it has no time, or no effect.

  std::vector<double> baseline_samples_ns = {}, samples_ns = {};  // Those of one index are from one round.
  std::optional<double> time_ns = {}, change_pct = {}, low_pct = {}, high_pct = {};
  std::optional<double> predicted_pct = {};  // A saving, as in the finding.
  std::optional<double> one_time_ns = {}, repaid_after_steps = {};
  Results results = {};
  std::vector<Edit> edits = {};
};

std::string_view to_string(Trial::Outcome outcome);  // "no_change"

struct Trials {
  std::vector<std::string> program = {};
  std::string gpu = {};
  bool is_per_step = false;  // Otherwise each time is that of a whole run, less its start-up.
  std::optional<double> baseline_ns = {};
  std::map<std::string, std::string> baseline_knobs = {};
  double threshold_pct = 0;
  std::uint64_t runs = 0;
  std::vector<Trial> trials = {};  // In the order in which they were tried.
  Notices notices = {};

  std::string baseline_title() const;  // "as it is", or "BLOCK=128"
  const Trial* best() const;           // Null if none is faster.
};

}  // namespace hotwarp::inline result
