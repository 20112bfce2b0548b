// Checks a timeline against itself, since profilers lose events without saying so.
#pragma once

#include <vector>

#include "measure/scope.hpp"
#include "result/analysis.hpp"

namespace hotwarp::measure {

class Damage {
 public:
  // Removes GPU work whose times cannot be true. It needs the whole timeline, before any range is chosen.
  explicit Damage(Timeline& timeline);

  // What lies within the analysed time, each with its count and remedy. `judged` is the part that findings are about.
  Notices notices(const Scope& scope, const Scope& judged, const std::string& range) const;
  // The analysed time in which the GPU looks idle and may not have been.
  Nanos doubtful_idle_ns(const Scope& scope) const;

 private:
  std::vector<bool> remove_impossible_work(Timeline& timeline);
  void find_lost_launches(const Timeline& timeline, const std::vector<bool>& was_removed);
  void find_unexplained_waits(const Timeline& timeline);
  bool has_hidden_work(const Scope& scope) const;

  std::vector<Nanos> untimed_, overlong_, lost_launches_;  // When each was launched, or kLatestTime if unknown.
  TimeSet after_losses_, unexplained_waits_;               // Idle time.
  bool launches_graphs_ = false;
  std::vector<std::string> open_ranges_;
};

// The same for a table of totals, which can only show that the host waited for more than is there.
Notices check_totals(const ProcessReport& report);

}  // namespace hotwarp::measure
