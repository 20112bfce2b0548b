// Checks a timeline against itself, since profilers lose events without saying so.
#pragma once

#include <utility>
#include <vector>

#include "measure/scope.hpp"
#include "result/analysis.hpp"

namespace hotwarp::measure {

// GPU work whose times cannot be true.
struct ImpossibleWork {
  std::vector<Nanos> untimed, overlong;  // When each was launched, or kLatestTime if unknown.
  std::vector<bool> by_call;             // Whether any of a call's work is.
};

std::pair<View, ImpossibleWork> without_impossible_work(View timeline);

class Damage {
 public:
  // It needs the whole timeline, before any range is chosen.
  Damage(const View& timeline, ImpossibleWork removed);

  // What lies within the analysed time, each with its count and remedy. `judged` is the part that findings are about.
  Notices notices(const Scope& scope, const Scope& judged, const std::string& range) const;
  // The analysed time in which the GPU looks idle and may not have been.
  Nanos doubtful_idle_ns(const Scope& scope) const;

 private:
  void find_lost_launches(const View& timeline);
  void find_unexplained_waits(const View& timeline);
  bool has_hidden_work(const Scope& scope) const;

  ImpossibleWork removed_;
  std::vector<Nanos> lost_launches_;
  TimeSet after_losses_, unexplained_waits_;  // Idle time.
  bool launches_graphs_ = false;
  std::vector<std::string> open_ranges_;
};

// The same for a table of totals, which can only show that the host launched or waited for more than is there.
Notices check_totals(const ProcessReport& report);

}  // namespace hotwarp::measure
