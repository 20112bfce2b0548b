// The changes to a recorded kernel that need no edit of its code, made ready to run.
#pragma once

#include "experiment/replay/variants.hpp"
#include "result/kernel_stats.hpp"

namespace hotwarp::experiment {

constexpr double kLeastTriedSaving = 0.05;  // Of a kernel. Less is not worth a change.

// Each is named after its fix, and has that fix's settings as its macros.
struct Attempts {
  std::vector<KernelVariant> exact;
  std::vector<KernelVariant> rounding;  // These may lose a few bits.
};

// How many launch configurations are tried beside what a rule advises.
enum class Search { kNone, kOneCap, kWide };

// What no rule advised is compiled by `hasty_maker`, which gives up sooner.
Attempts make_attempts(const KernelStats& stats, const Device& device, Search search, const std::string& launch_folder,
                       store::RecordedKernel& kernel, VariantMaker& maker, VariantMaker& hasty_maker);

}  // namespace hotwarp::experiment
