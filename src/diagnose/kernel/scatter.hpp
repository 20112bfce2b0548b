// Why a kernel's accesses are uncoalesced, which decides the change.
#pragma once

#include <string>

#include "diagnose/kernel/work.hpp"

namespace hotwarp::diagnose {

struct Scatter {
  enum class Kind {
    kUnknown,
    kThreadPerRow,
    kSweep,
    kTranspose,
    kStructs,
    kIndexOrder,
    kShortRuns,
    kIdleLanes,
    kScan,
    kGather,
    kSortedGather  // No change of order helps.
  };

  Kind kind = Kind::kUnknown;
  Fix fix = {};
  std::string seen = {};  // "each thread walks a row of its own"
  std::string action = {};
};

// `worst` is the instruction with the most excess sectors, or null if the input has only totals.
Scatter explain_scatter(const Counters& counters, const Work& work, const Instruction* worst);

}  // namespace hotwarp::diagnose
