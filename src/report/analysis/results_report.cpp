#include "report/analysis/results_report.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::report {

void add_results(const Results& results, Detail detail, Facts& facts) {
  using Outcome = Results::Outcome;
  const auto list = [&](std::vector<std::string> items) {
    constexpr std::size_t kOnOneScreen = 3;
    const std::size_t more = detail == Detail::kFull ? 0 : items.size() - std::min(items.size(), kOnOneScreen);
    items.resize(items.size() - more);
    return join(items, ", ") + (more > 0 ? strf(" and {} more", more) : "");
  };
  const char* outcome = results.outcome == Outcome::kAgree    ? "They agree"
                        : results.outcome == Outcome::kDiffer ? "They differ"
                                                              : "Unchecked, so they may be wrong";
  facts.add("Results", std::string(trim(strf("{}: {}. {}", outcome, results.summary, results.remedy))));
  if (!results.compared.empty()) facts.add("Compared", list(results.compared));
  if (!results.ignored.empty()) facts.add("Ignored", list(results.ignored));
}

}  // namespace hotwarp::report
