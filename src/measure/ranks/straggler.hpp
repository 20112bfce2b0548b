// Finds the rank that a job waits for. Only durations are compared, so the ranks' clocks need not agree.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "result/analysis.hpp"

namespace hotwarp::measure {

// The time that is a rank's own doing, as opposed to communicating or waiting for others.
struct OwnTime {
  Nanos gpu_ns = 0, idle_ns = 0;

  Nanos total_ns() const { return gpu_ns + idle_ns; }
};

// Orders ranks by how likely the others are to wait for them. Helper processes, which give the GPU nothing or take no
// part in the job's communication, come before all workers.
struct Lateness {
  bool uses_gpu, communicates;
  Nanos own_ns;

  explicit Lateness(const TimeBreakdown& time);
  auto operator<=>(const Lateness&) const = default;
};

class StragglerFinder {
 public:
  void add(const ProcessReport& rank);

  // `late` is the rank, in the order of adding, with the greatest lateness, and `report` its own.
  // Nothing if it has no peers or cannot be compared with them, which a warning then explains.
  std::optional<Straggler> judge(std::size_t late, const ProcessReport& report, double min_share_pct,
                                 Notices& notices) const;

 private:
  struct Rank {
    Lateness lateness;
    Nanos span_ns;
    OwnTime whole;
    std::vector<OwnTime> stages;  // By id. A stage past the end, like one of zeros, is one that the rank lacks.
    std::string step;
    std::uint64_t steps;

    OwnTime stage(std::size_t id) const { return id < stages.size() ? stages[id] : OwnTime(); }
  };
  using Peers = std::vector<const Rank*>;

  static bool covers_same_steps(const Rank& rank, const Peers& peers, Notices& notices);
  void find_stage(const Rank& rank, const ProcessReport& report, const Peers& peers, Straggler& straggler) const;

  std::map<StagePath, std::size_t> stage_ids_;
  std::vector<Rank> ranks_;
};

}  // namespace hotwarp::measure
