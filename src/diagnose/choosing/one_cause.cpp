#include "diagnose/choosing/one_cause.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace hotwarp::diagnose {
namespace {

// A change that barely helps a kernel is not worth its edit there.
bool may_join(const Opportunity& one) {
  constexpr double kLeastShare = 0.1;
  return one.is_priced && one.shortens.size() == 1 && one.finding.cause.is_in_kernel() &&
         (one.finding.basis == Basis::kMeasured ||
          one.removed_ns.value >= kLeastShare * static_cast<double>(one.shortens.front()->time.total_ns));
}

// Each kernel may have gained from another setting.
std::string detail_of(const Finding& finding) {
  if (finding.trial) return strf(" ({})", finding.trial->title);
  return finding.source ? strf(" (line {})", finding.source->line) : "";
}

void absorb(const std::vector<Opportunity*>& others, Opportunity& first) {
  constexpr std::size_t kMostNamed = 5;
  std::vector<std::string> names;
  for (Opportunity* one : others) {
    if (names.size() < kMostNamed)
      names.push_back(strf("`{}`{}", one->shortens.front()->short_name, detail_of(one->finding)));
    if (one->finding.basis == Basis::kHypothesis) one->removed_ns.low = 0;
    first.removed_ns += one->removed_ns;
    first.shortens.push_back(one->shortens.front());
  }
  if (others.size() > kMostNamed) names.push_back(format_plural(others.size() - kMostNamed, "more kernel"));
  first.finding.action +=
      strf(" The saving includes a like change to {}; `--kernel` with `--min-share 0` shows each.", join(names, ", "));
}

}  // namespace

void join_alike(Opportunities& found, double least_ns) {
  std::map<std::tuple<Cause, std::string, bool>, std::vector<Opportunity*>> by_change;
  for (Opportunity& one : found) {
    if (may_join(one))
      by_change[{one.finding.cause, one.finding.fix.name, one.finding.trial.has_value()}].push_back(&one);
  }
  std::vector<bool> is_absorbed(found.size());
  std::set<const KernelStats*> explained;
  for (auto& [change, alike] : by_change) {
    std::ranges::stable_sort(alike, std::greater(), [](const Opportunity* one) { return one->removed_ns.value; });
    double sum_ns = 0;
    for (const Opportunity* one : alike) sum_ns += one->removed_ns.value;
    if (alike.size() == 1 || sum_ns < least_ns) continue;
    absorb({alike.begin() + 1, alike.end()}, *alike.front());
    explained.insert(alike.front()->shortens.begin(), alike.front()->shortens.end());
    for (std::size_t i = 1; i < alike.size(); ++i) is_absorbed[alike[i] - found.data()] = true;
  }
  std::erase_if(found, [&](const Opportunity& one) {
    return is_absorbed[&one - found.data()] ||
           (!one.finding.cause.is_known() && !one.shortens.empty() && explained.contains(one.shortens.front()));
  });
}

}  // namespace hotwarp::diagnose
