#include "compare/results/ledger.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

namespace hotwarp::compare {
namespace {

void list_once(std::string text, std::vector<std::string>& list) {
  constexpr std::size_t kMostListed = 20;
  text = without_secrets(text);
  if (list.size() < kMostListed && std::ranges::count(list, text) == 0) list.push_back(std::move(text));
}

}  // namespace

void Ledger::compared(const std::string& what, double share, bool is_computed) {
  list_once(what, is_computed ? computed_ : plain_);
  if (is_computed && (!farthest_ || share > farthest_->first)) farthest_ = {share, without_secrets(what)};
}

void Ledger::ignored(const std::string& what, std::string_view why) { list_once(strf("{} ({})", what, why), ignored_); }

void Ledger::doubt(const std::string& text, std::string remedy) {
  if (!doubt_) doubt_ = {without_secrets(text), std::move(remedy)};
}

void Ledger::differs(const std::string& text, std::string remedy) {
  if (!difference_) difference_ = {without_secrets(text), std::move(remedy)};
}

Results Ledger::results(std::string_view if_equal) && {
  using enum Results::Outcome;
  Results results{.compared = computed_, .ignored = std::move(ignored_)};
  for (std::string& what : plain_) list_once(std::move(what), results.compared);
  const auto end = [&](Results::Outcome outcome, Remark remark) {
    results.outcome = outcome;
    results.summary = std::move(remark.text);
    results.remedy = std::move(remark.remedy);
    return std::move(results);
  };
  if (difference_) return end(kDiffer, *std::move(difference_));
  if (doubt_) return end(kUnchecked, *std::move(doubt_));
  if (!farthest_) {
    return end(kUnchecked, {"no steady result to compare",
                            "Have the program print or write a result, such as a checksum with three digits or more, "
                            "from a fixed seed; or give --check to `run` or `try`."});
  }
  const auto& [share, what] = *farthest_;
  return end(kAgree, {share > 0 ? strf("{} within {:.2g}%", what, 100 * share) : strf("{} {}", what, if_equal), ""});
}

bool Leeway::ignores(std::string_view text) const {
  return std::ranges::any_of(ignored, [&](const Pattern& one) { return one.found_in(text); });
}

// With normal noise, each leaves about one false alarm in a hundred.
double spread_factor(std::size_t gaps) { return gaps <= 1 ? 40 : gaps <= 3 ? 10 : 5; }

}  // namespace hotwarp::compare
