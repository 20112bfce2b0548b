#pragma once

#include "diagnose/program/opportunity.hpp"

namespace hotwarp::diagnose {

// Whether no rule lacked a counter that `--set full` collects.
bool has_full_counters(const KernelStats& kernel);

// One opportunity for each of the user's kernels that has a flaw or is hot without counters. Hot kernels that need
// nothing go to `sound`. `found` may already hold page faults, which come first.
void find_in_kernels(const ProcessReport& report, const Environment& environment, double hot_ns, Opportunities& found,
                     std::vector<SetAside>& sound);

}  // namespace hotwarp::diagnose
