#include "result/trials.hpp"

#include <array>

#include "base/format.hpp"

namespace hotwarp::inline result {

std::string_view to_string(Trial::Outcome outcome) {
  return std::array{"faster",       "slower",       "no_change", "inconclusive", "different_results", "no_effect",
                    "unlike_steps", "build_failed", "crashed",   "timed_out",    "out_of_memory",     "not_tried"}
      .at(static_cast<std::size_t>(outcome));
}

std::string_view to_string(Results::Outcome outcome) {
  return std::array{"agree", "differ", "unchecked"}.at(static_cast<std::size_t>(outcome));
}

std::string Trials::baseline_title() const {
  std::string title;
  for (const auto& [name, value] : baseline_knobs) title += strf("{}{}={}", title.empty() ? "" : " + ", name, value);
  return title.empty() ? "as it is" : title;
}

const Trial* Trials::best() const {
  const Trial* best = nullptr;
  for (const Trial& trial : trials) {
    if (trial.outcome == Trial::Outcome::kFaster && (best == nullptr || trial.change_pct < best->change_pct))
      best = &trial;
  }
  return best;
}

}  // namespace hotwarp::inline result
