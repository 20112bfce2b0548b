#pragma once

#include <optional>
#include <string>
#include <vector>

#include "measure/ranks/straggler.hpp"
#include "measure/ranks/table_sum.hpp"
#include "result/analysis.hpp"

namespace hotwarp::measure {

// Folds a job's processes together one at a time, and keeps little of each.
class Job {
 public:
  void add(ProcessReport process, std::string file);
  bool empty() const { return ranks_.empty(); }

  // The time and the diagnosis of the slowest process, the tables of all, and the straggler. Needs a process.
  Analysis finish(double min_share_pct) &&;

 private:
  struct Candidate {
    std::size_t index = 0;
    ProcessReport report;
  };

  void add_tables(const ProcessReport& process);
  void take_tables(Analysis& analysis);
  void take_ranks(Analysis& analysis);

  std::vector<RankStats> ranks_;
  Candidate longest_, latest_;  // By span, and by Lateness. Either may turn out to be the slowest.
  StragglerFinder stragglers_;
  TableSum whole_runs_, steady_steps_;
  std::uint64_t steps_ = 0;  // Ranks differ in how many of their steps are steady, so each is scaled to this many.
  std::uint64_t gpu_page_faults_ = 0, cpu_page_faults_ = 0;
  Notices losses_;
};

}  // namespace hotwarp::measure
