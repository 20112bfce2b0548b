// Changes that can be made from outside a program, and so tried before the user edits anything.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "result/analysis.hpp"

namespace hotwarp::diagnose {

struct Switch {
  enum class Group {
    kPrecision,
    kLayout,
    kTuning,
    kOptimiser,
    kWorkers,
    kPinning,
    kCompiler,
    kDebug,
    kMath,
    kTarget,
    kLinking,
    kRegisters
  };

  std::string_view name, title;
  Group group;                          // Two of one group are never combined.
  std::string_view nvcc_flags;          // Without any, it is thrown by the function of its name in hotwarp_switches.py.
  std::string_view edit;                // What makes it permanent.
  std::vector<std::string_view> fixes;  // Those of the findings that it answers.
  double tolerance_pct;                 // By how much it may change a result, going by the precision that it gives up.
  bool (*applies)(const Analysis& run);
  // Whether the trace shows it. Null for one that leaves no mark there.
  bool (*shows)(const Analysis& before, const Analysis& after);

  bool needs_build() const { return !nvcc_flags.empty(); }
};

std::span<const Switch> switches();
const Switch* find_switch(std::string_view name);

// The first that answers the finding and applies to its program, or null.
const Switch* switch_for(const Analysis& analysis, const Finding& finding);

// Whether two runs launch other kernels, or the same in another shape or with other registers.
bool have_other_kernels(const Analysis& before, const Analysis& after);

}  // namespace hotwarp::diagnose
