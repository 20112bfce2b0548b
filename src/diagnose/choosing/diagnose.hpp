// Fills in a report's bound and diagnosis. Its kernels already have their counters.
#pragma once

#include <string>

#include "diagnose/program/untraced.hpp"
#include "measure/scope.hpp"
#include "measure/site_index.hpp"
#include "measure/stage_tree.hpp"
#include "result/analysis.hpp"

namespace hotwarp::diagnose {

struct Context {
  const Environment& environment;
  double min_share_pct;  // A smaller saving is set aside.
  std::string kernel;    // A regular expression. If there is one, only the findings of those kernels are kept.
  TracingCost tracing = {};
  Nanos doubtful_idle_ns = 0;  // The GPU looks idle for this long where the capture may have lost its work.
  std::uint64_t steps = 0;     // That the timeline holds, if it has been narrowed to them.
  std::vector<KernelScales> what_ifs = {};
};

// `timeline` has been squeezed to `scope`. Savings count only as far as they shorten the critical path.
void diagnose_timeline(const View& timeline, const measure::Scope& scope, const measure::StageTree& stages,
                       const measure::SiteIndex& sites, const Context& context, ProcessReport& report);

// Without a timeline, all work is taken to lie on the critical path.
void diagnose_totals(const Context& context, ProcessReport& report);

}  // namespace hotwarp::diagnose
