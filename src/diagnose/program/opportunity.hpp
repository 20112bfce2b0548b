// A change that might be worth making, before its effect on the whole run is known.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "base/format.hpp"
#include "diagnose/program/schedule.hpp"
#include "model/kernels/kernel_name.hpp"
#include "result/analysis.hpp"

namespace hotwarp::diagnose {

struct Opportunity {
  Finding finding;  // If it names a kernel, its title is only what that kernel does.
  // What it takes off the work that it touches. The run gains at most that, in the same proportions.
  Estimate removed_ns = {};
  Edit change = {};
  std::vector<const KernelStats*> shortens = {};  // In place of a change: these kernels lose `removed_ns` between them.
  std::set<std::string_view> replaces = {};       // The library kernels that its change does away with.
  bool is_priced = true;              // Otherwise it is a hot kernel without counters, and `removed_ns` is all of it.
  bool only_fills_idle_time = false;  // It leaves the GPU's work as it is.
  std::vector<Cause> after = {};      // It cannot be made until those are fixed.
  bool goes_last = false;             // It may well be no part of the work that the user cares about.

  std::string title() const {
    return finding.kernel.empty() ? finding.title : strf("`{}` {}", short_name(finding.kernel), finding.title);
  }
};

using Opportunities = std::vector<Opportunity>;

}  // namespace hotwarp::diagnose
