// What every rule about a program can know, whether or not there is a timeline.
#pragma once

#include <string>

#include "diagnose/program/opportunity.hpp"
#include "diagnose/program/wording.hpp"
#include "model/kernels/gpu_facts.hpp"
#include "result/analysis.hpp"

namespace hotwarp::diagnose {

// A fix to a program. wording.cpp has its words for other callers.
struct Remedy {
  Cause cause;
  const char *fix, *title, *native_action, *pytorch_action, *why, *risks, *expect;
};

// A trace need not name its GPU, but its calls tell the maker.
GpuFacts facts_of_run(const ProcessReport& report, const Environment& environment);

struct Run {
  Run(const ProcessReport& totals, const Environment& machine);

  const ProcessReport& report;
  const Environment& environment;
  Caller caller;
  GpuFacts gpu;

  // The rule adds what it saw.
  Finding advise(const Remedy& remedy) const;
  // A table of totals has no order of events, so all that it supports is a hypothesis.
  Opportunity guess(const Remedy& remedy, const std::string& summary, const Evidence& evidence, double saved_ns) const;

  // What pinned copies reach here: the best seen in this run, or else what the GPU's link, or its memory, gives.
  Link link() const;

  struct Calls {
    double count = 0;
    double recurring_ns = 0;  // Without each function's slowest call, which may hold start-up.
  };
  Calls calls(ApiRole role) const;
  // From the totals alone.
  RunBound bound() const;
};

// A program's set-up can make a couple of dozen calls of any kind.
constexpr std::uint64_t kManyCalls = 32;

}  // namespace hotwarp::diagnose
