#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "model/kernels/accesses.hpp"
#include "result/kernel_stats.hpp"

namespace hotwarp::diagnose {

// The launches of one access pass, which must outlive it.
class RecordedLaunches {
 public:
  explicit RecordedLaunches(const std::vector<AccessedLaunch>& all);

  // The first of that kernel and shape, or null.
  const AccessedLaunch* find(const KernelLaunch& kernel) const;
  AccessStudy study(const AccessedLaunch& launch) const;  // One of them.

 private:
  std::vector<ArrayRow> array_rows(const AccessedLaunch& launch) const;
  void relate_to_others(const AccessedLaunch& launch, AccessStudy& study) const;

  const std::vector<AccessedLaunch>& all_;
  std::vector<std::string> names_;
  std::map<std::pair<std::string, std::optional<LaunchShape>>, const AccessedLaunch*> by_kernel_;
  std::map<std::pair<std::int64_t, std::string>, std::size_t> launch_counts_;  // By process and name.
  std::map<std::pair<std::int64_t, std::int64_t>, int> array_numbers_;         // By process and address.
};

}  // namespace hotwarp::diagnose
