#include "compare/printed_results.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"

namespace hotwarp::compare {
namespace {

using Number = PrintedResults::Number;

bool is_no_result(std::string_view before, std::string_view number, std::string_view after) {
  static const Pattern kTimingUnit(
      R"((?i)^\s*([nuµm]?s|m?secs?|(milli|micro)?seconds?|min|fps|[kmgt]i?(b|flops?|ops|hz)|x|\w+/(s|sec|it|iter|step))\b)");
  static const Pattern kTimingName(
      R"((?i)time|elapsed|took|duration|speed|throughput|bandwidth|latency|flop|mem|/s\b|per.sec|(\b|_)(eta|mfu|[num]?s|sec|dt|fps|pid)\b)");
  static const Pattern kCounterName(
      R"((?i)(step|epoch|iter\w*|batch|frame|round|rank|seed|device|gpu)\W*$|^\W*(/|of)\s*$|^\W*$)");
  return kTimingUnit.found_in(after) || kTimingName.found_in(before) ||
         (!contains_any(number, {".", "e", "E", "n", "N"}) && kCounterName.found_in(before));
}

Number read_number(const std::string& text) {
  const std::size_t exponent = std::min(text.find_first_of("eE"), text.size()), point = text.find('.');
  const double scale = exponent < text.size() ? std::strtod(&text[exponent + 1], nullptr) : 0;
  const double last_digit = point < exponent ? std::pow(10, scale - static_cast<double>(exponent - point - 1)) : 0;
  return {std::strtod(text.c_str(), nullptr), last_digit};
}

std::string label_of(std::string_view before) {
  static const Pattern kLastWords(R"((?:^|[^\pL_ ])\s*(\pL[\pL_ ]*?)[^\pL_]*$)");
  const auto found = kLastWords.search(before);
  return found ? strf("`{}`", elide((*found)[1], 30)) : "a number";
}

void add_line(std::string_view line, const std::set<std::string>& settings, PrintedResults& results) {
  static const Pattern kNumber(R"((?:^|[^\w.])([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf)\b)))");
  static const Pattern kPasses(R"((?i)\b(pass(ed)?|success(ful)?|correct|ok)\b)"),
      kFails(R"(\b(FAIL(ED|URE)?|WRONG|MISMATCH)\b)");
  std::string shape;
  std::vector<std::pair<std::size_t, PrintedResults::Series>> found;
  for (std::size_t place = 0; const auto match = kNumber.search(line); ++place) {
    const std::string number((*match)[1]);
    const std::string_view before = line.substr(0, (*match)[1].data() - line.data());
    line.remove_prefix(before.size() + number.size());
    shape += strf("{}#", trim(before));
    if (!settings.contains(number) && !is_no_result(before, number, line))
      found.push_back({place, {label_of(before), {read_number(number)}}});
  }
  shape += trim(line);
  if (kPasses.found_in(shape)) results.passes.insert(shape);
  if (kFails.found_in(shape)) results.failures.insert(shape);
  for (const auto& [place, one] : found)
    results.series.try_emplace({shape, place}, PrintedResults::Series{one.label})
        .first->second.numbers.push_back(one.numbers[0]);
}

struct Deviation {
  double share = 0;  // Of the baseline's value. What the last digit explains does not count.
  double shown = 0;  // With that.
  Number before = {}, after = {};
};

// Where a series passes through zero, a tenth of its largest value is the scale.
Deviation largest_deviation(const std::vector<Number>& before, const std::vector<Number>& after) {
  double least_scale = 0;
  for (const Number& one : before)
    least_scale = std::max(least_scale, std::isfinite(one.value) ? std::abs(one.value) / 10 : 0);
  Deviation worst;
  for (std::size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    const double a = before[i].value, b = after[i].value;
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    const double scale = std::max(std::abs(a), least_scale), gap = std::abs(a - b);
    const double shown = std::isfinite(gap) && scale > 0 ? gap / scale : HUGE_VAL;
    const double share = gap < 1.5 * before[i].last_digit ? 0 : shown;
    if (std::pair(share, shown) > std::pair(worst.share, worst.shown)) worst = {share, shown, before[i], after[i]};
  }
  return worst;
}

// The median run's, so that one stray run decides nothing.
Deviation typical(std::vector<Deviation> all) {
  std::ranges::sort(all, {}, [](const Deviation& one) { return std::pair(one.share, one.shown); });
  return all.empty() ? Deviation() : all[all.size() / 2];
}

std::string changed_verdict(const PrintedResults& before, const PrintedResults& after) {
  for (const std::string& line : after.failures) {
    if (!before.failures.contains(line)) return strf("it prints `{}`", elide(line, 60));
  }
  for (const std::string& line : before.passes) {
    if (after.is_whole && !after.passes.contains(line)) return strf("it no longer prints `{}`", elide(line, 60));
  }
  return "";
}

}  // namespace

PrintedResults::PrintedResults(std::string_view output, bool has_ended, const std::set<std::string>& settings)
    : is_whole(has_ended) {
  constexpr std::size_t kLongestLine = 2000;
  static const Pattern kClock(R"(\d{4}-\d\d-\d\d|\d+:\d\d(:\d\d)?([.,]\d+)?|\x1b\[[\d;]*m)");
  // A progress bar is drawn by the clock, so its Nth line is not the same step each time.
  static const Pattern kNoResults(R"(%\||\r.|Warning|^[EWI]\d{4} |^\[W)");
  if (!is_whole) output = output.substr(0, output.rfind('\n') + 1);
  for (const std::string_view line : split(output, '\n')) {
    if (line.size() <= kLongestLine && !kNoResults.found_in(line))
      add_line(kClock.replace_all(line, ""), settings, *this);
  }
}

Agreement compare_results(const std::vector<PrintedResults>& baseline, const std::vector<PrintedResults>& trial,
                          double tolerance_pct) {
  constexpr double kSpread = 3;  // A few runs show only a part of how far two can lie apart.
  if (const std::string change = changed_verdict(baseline.front(), trial.front()); !change.empty())
    return {Trial::Results::kDiffer, change};
  std::optional<std::pair<Deviation, std::string>> worst;
  for (const auto& [key, series] : baseline.front().series) {
    std::vector<Deviation> changes;
    double noise = 0;
    for (std::size_t run = 0; run < baseline.size(); ++run) {
      if (!baseline[run].series.contains(key)) continue;
      const std::vector<Number>& numbers = baseline[run].series.at(key).numbers;
      noise = std::max(noise, largest_deviation(series.numbers, numbers).share);
      if (run < trial.size() && trial[run].series.contains(key))
        changes.push_back(largest_deviation(numbers, trial[run].series.at(key).numbers));
    }
    if (changes.empty()) continue;
    const Deviation change = typical(changes);
    if (change.share > std::max(tolerance_pct / 100, kSpread * noise))
      return {Trial::Results::kDiffer, strf("{} is {}, not {}", series.label, change.after.value, change.before.value)};
    if (!worst || change.shown > worst->first.shown) worst = {change, series.label};
  }
  if (worst && worst->first.shown > 0 && std::isfinite(worst->first.shown))
    return {Trial::Results::kAgree, strf("{} within {:.2g}%", worst->second, 100 * worst->first.shown)};
  if (worst) return {Trial::Results::kAgree, "the same numbers"};
  if (!trial.front().passes.empty()) return {Trial::Results::kAgree, "its own check passes"};
  return {Trial::Results::kUnchecked, "nothing to compare"};
}

}  // namespace hotwarp::compare
