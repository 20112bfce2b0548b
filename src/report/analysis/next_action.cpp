#include "report/analysis/next_action.hpp"

#include "base/text.hpp"
#include "model/kernels/kernel_name.hpp"
#include "report/analysis/analysis_sections.hpp"

namespace hotwarp::report {

std::vector<ShownFinding> folded_findings(const Analysis& analysis) {
  constexpr std::size_t kMostNamed = 2, kLongestName = 40;
  const std::vector<Finding>& findings = analysis.diagnosis.findings;
  const auto lacks_counters = [](const Finding& one) {
    return !one.kernel.empty() && !one.cause.is_known() && !one.saving_ns;
  };
  std::vector<ShownFinding> shown;
  std::vector<bool> is_folded(findings.size());
  for (std::size_t i = 0; i < findings.size(); ++i) {
    if (is_folded[i]) continue;
    std::vector<std::string> others;
    std::size_t count = 0;
    for (std::size_t j = i + 1; j < findings.size() && lacks_counters(findings[i]); ++j) {
      if (!lacks_counters(findings[j]) || findings[j].action != findings[i].action) continue;
      is_folded[j] = true;
      if (++count <= kMostNamed) others.push_back(strf("`{}`", elide(short_name(findings[j].kernel), kLongestName)));
    }
    if (count > kMostNamed) others.push_back(strf("{} more", count - kMostNamed));
    shown.push_back(
        {i, strf("{}. {}{}: {}", i + 1, findings[i].title, count > 0 ? strf(" (likewise {})", join(others, ", ")) : "",
                 saving_phrase(analysis, findings[i]))});
  }
  return shown;
}

// Evidence comes before an edit: a missing capture first, and then a trial.
Facts next_action(const Analysis& analysis) {
  const auto run = [](const std::string& what, const std::string& command) {
    return Facts{"Next: " + what, {{"", command, kVerbatim}}};
  };
  const std::vector<Finding>& findings = analysis.diagnosis.findings;
  if (analysis.sanitizer && !analysis.sanitizer->clean) return {"Next: Fix what compute-sanitizer reports."};
  if (has_lost_data(analysis.notices) && !analysis.ran_out_of_memory())
    return {"Next: Capture the run again, as the notice above says."};
  const bool is_settled =
      !findings.empty() && (findings.front().basis != Basis::kHypothesis || !findings.front().try_command.empty());
  if (!is_settled && !analysis.next_command.empty()) return run(analysis.next_command_reason, analysis.next_command);
  if (findings.empty()) return {"Next: Stop. There is no change to make."};
  const Finding& first = findings.front();
  if (first.trial && first.trial->outcome != Trial::Outcome::kFaster)
    return {"Next: Do not make change 1, since its trial showed no gain with the same results."};
  if (first.only_prepares)
    return run("Make changes 1 and 2 together, run your tests, and then check them:", first.validation);
  if (!first.trial && !first.try_command.empty())
    return run("Measure change 1 before you edit. This takes many runs:", first.try_command);
  if (!first.cause.is_known() && !first.kernel.empty())
    return run("No fix is known for finding 1. If its lines suggest one, make it, run your tests, and check it:",
               first.validation);
  return run("Make change 1 alone, run your tests, and then check it:", first.validation);
}

}  // namespace hotwarp::report
