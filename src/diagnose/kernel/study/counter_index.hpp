// Joins the kernels of a timeline or a summary to the launches that ncu profiled, or whose accesses were recorded.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/kernels/accesses.hpp"
#include "result/analysis.hpp"
#include "result/replay.hpp"

namespace hotwarp::diagnose {

class CounterIndex {
 public:
  CounterIndex() = default;
  CounterIndex(const std::vector<ProfiledLaunch>& launches, const std::vector<AccessedLaunch>& accesses,
               const Environment& environment);

  bool empty() const { return kernels_.empty(); }
  bool knows(const KernelStats& kernel) const { return find(kernel) != nullptr; }

  // A flaw whose fix was tried on a replay then saves what was measured. Each variant is named after its fix.
  void add_trials(const std::vector<ReplayedKernel>& tried);

  // Fills in the counter studies of the kernel and of its shapes. Source lines may show that it is the user's.
  // The times stay as they are.
  void attach(KernelStats& kernel) const;

 private:
  struct Entry {
    std::optional<LaunchShape> shape;
    StagePath stage;
    std::optional<std::int64_t> registers;
    std::optional<std::string> owner;
    CounterStudy study;
  };
  using Entries = std::vector<Entry>;

  void add(const ProfiledLaunch& launch, CounterStudy study);
  const Entries* find(const KernelStats& kernel) const;

  std::map<std::string, Entries> kernels_;  // By name.
  std::map<std::string, std::vector<std::string>> names_by_key_;
  std::multimap<std::string, Trial> trials_;  // By kernel.
};

}  // namespace hotwarp::diagnose
