// Decides which kernel of the candidate is which of the baseline.
#pragma once

#include <string>
#include <vector>

#include "result/kernel_stats.hpp"

namespace hotwarp::compare {

struct KernelPair {
  const KernelStats* baseline = nullptr;   // Null if the kernel appeared.
  const KernelStats* candidate = nullptr;  // Null if it vanished.
  std::string evidence = {};               // Why two different names are taken for one kernel.
};

// Every kernel is in exactly one pair. Where the evidence fits two kernels equally, neither is chosen.
std::vector<KernelPair> match_kernels(const std::vector<KernelStats>& baseline,
                                      const std::vector<KernelStats>& candidate);

}  // namespace hotwarp::compare
