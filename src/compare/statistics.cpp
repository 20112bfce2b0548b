// Trimmed means, with the intervals of Tukey and McLaughlin (one sample, and so pairs) and of Yuen (two samples).
#include "compare/statistics.hpp"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/statistics.hpp"

namespace hotwarp::compare {
namespace {

// A fifth at each end is the usual choice. With fewer than eight samples too little would be left, and an outlier
// widens the interval instead.
std::size_t trimmed_at_each_end(std::size_t count) { return count < 8 ? 0 : count / 5; }

// Fewer samples say too little about the spread to stop on.
constexpr std::size_t kFewestToStop = 4;
// A slowdown of one run in six then shows 96 times in a hundred.
constexpr std::size_t kFewestToPassAGate = 18;
// Looking after every pair gives chance many tries, so stopping asks for more than the verdict does.
constexpr double kStoppingConfidence = 0.995;
constexpr double kPrecision = 0.02;

struct TrimmedMean {
  double mean = 0;
  double variance = 0;  // Of the mean.
  double freedom = 0;
  std::vector<std::size_t> kept;  // Indexes.
};

double mean_of(const Samples& values, const std::vector<std::size_t>& indexes) {
  double sum = 0;
  for (const std::size_t index : indexes) sum += values[index];
  return sum / static_cast<double>(indexes.size());
}

TrimmedMean trimmed_mean(const Samples& values) {
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return values[a] < values[b]; });
  const auto cut = static_cast<std::ptrdiff_t>(trimmed_at_each_end(values.size()));
  TrimmedMean result{.kept = {order.begin() + cut, order.end() - cut}};
  result.mean = mean_of(values, result.kept);
  result.freedom = static_cast<double>(result.kept.size() - 1);
  if (result.freedom == 0) return result;

  Samples winsorised = values;
  for (double& value : winsorised) value = std::clamp(value, values[result.kept.front()], values[result.kept.back()]);
  const double centre = mean_of(winsorised, order);
  for (const double value : winsorised) result.variance += (value - centre) * (value - centre);
  result.variance /= result.freedom * (result.freedom + 1);
  return result;
}

Samples logarithms(Samples values) {
  for (double& value : values) value = std::log(value);
  return values;
}

double margin(double variance, double freedom, double confidence) {
  if (variance == 0) return 0;
  return boost::math::quantile(boost::math::students_t(freedom), (1 + confidence) / 2) * std::sqrt(variance);
}

bool is_positive(const Samples& samples) {
  return std::all_of(samples.begin(), samples.end(), [](double value) { return value > 0; });
}

struct Difference {
  double baseline, candidate, half_width;
};

Difference estimate_difference(const Samples& before, const Samples& after, bool paired, double confidence) {
  if (paired && before.size() == after.size()) {
    Samples differences(before.size());
    std::transform(after.begin(), after.end(), before.begin(), differences.begin(), std::minus<>());
    const TrimmedMean change = trimmed_mean(differences);
    return {mean_of(before, change.kept), mean_of(after, change.kept),
            margin(change.variance, change.freedom, confidence)};
  }
  const TrimmedMean a = trimmed_mean(before), b = trimmed_mean(after);
  const double variance = a.variance + b.variance;
  const double freedom =
      variance * variance / (a.variance * a.variance / a.freedom + b.variance * b.variance / b.freedom);
  return {a.mean, b.mean, margin(variance, freedom, confidence)};
}

// A rate's cost is its time, and a score's, which can be zero or less, its negative.
std::pair<Samples, Samples> as_costs(Samples baseline, Samples candidate, bool higher_is_better) {
  if (!higher_is_better) return {baseline, candidate};
  const bool is_rate = is_positive(baseline) && is_positive(candidate);
  for (Samples* side : {&baseline, &candidate}) {
    for (double& value : *side) value = is_rate ? 1 / value : -value;
  }
  return {baseline, candidate};
}

// Those of the candidate's samples that stand out further than any of the baseline's.
struct Outliers {
  // Chance gives one side this many once in a thousand times.
  static constexpr std::size_t kPastChance = 10;

  std::size_t count = 0;
  double mean_pct = 0;  // The change, with them.
  double hidden = 1;    // By what factor trimming flatters the candidate.

  bool would_change(Verdict verdict, double threshold_pct) const {
    return count > 0 && verdict != Verdict::kRegressed &&
           mean_pct > (verdict == Verdict::kImproved ? -threshold_pct : threshold_pct);
  }
};

Outliers find_outliers(const Samples& baseline, const Samples& candidate) {
  constexpr double kLeastOutlier = 1.2;
  if (baseline.empty() || candidate.empty() || !is_positive(baseline) || !is_positive(candidate)) return {};
  const auto mean = [](const Samples& all) { return ratio(std::accumulate(all.begin(), all.end(), 0.0), all.size()); };
  const double limit = median(candidate) * std::max(kLeastOutlier, std::ranges::max(baseline) / median(baseline));
  const double change = mean(candidate) / mean(baseline);
  return {static_cast<std::size_t>(std::ranges::count_if(candidate, [&](double one) { return one > limit; })),
          100 * (change - 1), change * typical_value(baseline) / typical_value(candidate)};
}

}  // namespace

double typical_value(const Samples& samples) {
  if (samples.size() == 1 || !is_positive(samples)) return trimmed_mean(samples).mean;
  return std::exp(trimmed_mean(logarithms(samples)).mean);
}

std::optional<Bounds> typical_interval(const Samples& samples) {
  if (samples.size() < 2) return std::nullopt;
  const TrimmedMean log = trimmed_mean(logarithms(samples));
  const double half_width = margin(log.variance, log.freedom, kConfidence);
  return Bounds{std::exp(log.mean - half_width), std::exp(log.mean + half_width)};
}

std::optional<ChangeEstimate> estimate_change(const Samples& baseline, const Samples& candidate, bool paired,
                                              double confidence) {
  if (baseline.size() < 2 || candidate.size() < 2) return std::nullopt;
  if (is_positive(baseline) && is_positive(candidate)) {
    const auto [before, after, half_width] =
        estimate_difference(logarithms(baseline), logarithms(candidate), paired, confidence);
    return {{std::exp(before), std::exp(after), 100 * std::expm1(after - before - half_width),
             100 * std::expm1(after - before + half_width)}};
  }
  const auto [before, after, half_width] = estimate_difference(baseline, candidate, paired, confidence);
  if (before == 0) return std::nullopt;
  const double pct = 100 / std::abs(before);
  return {{before, after, pct * (after - before - half_width), pct * (after - before + half_width)}};
}

Verdict judge(double change_pct, double low_pct, double high_pct, double threshold_pct) {
  if (change_pct > threshold_pct && low_pct > 0) return Verdict::kRegressed;
  if (change_pct < -threshold_pct && high_pct < 0) return Verdict::kImproved;
  return high_pct <= threshold_pct ? Verdict::kUnchanged : Verdict::kInconclusive;
}

Verdict heed_outliers(Verdict verdict, const Samples& baseline, const Samples& candidate, double threshold_pct,
                      bool higher_is_better) {
  // A shared machine holds up about one process in twenty, by up to three times. These are past that.
  constexpr double kMostHidden = 1.25;
  constexpr std::size_t kFewestToRecur = 4, kRarest = 6;
  const auto [before, after] = as_costs(baseline, candidate, higher_is_better);
  const Outliers outliers = find_outliers(before, after);
  if (!outliers.would_change(verdict, threshold_pct)) return verdict;
  if (outliers.count >= Outliers::kPastChance)
    return outliers.mean_pct > threshold_pct ? Verdict::kRegressed : Verdict::kInconclusive;
  const bool recurs = outliers.count >= std::max(kFewestToRecur, candidate.size() / kRarest);
  return recurs || outliers.hidden > kMostHidden ? Verdict::kInconclusive : verdict;
}

bool is_decided(const Samples& baseline, const Samples& candidate, const Question& question) {
  constexpr double kWidestGainPoints = 15;  // A gain is reported with its size, which a wider interval leaves open.
  if (baseline.size() < kFewestToStop || baseline.size() % 2 != 0) return false;  // Both orders count equally.
  const auto [before, after] = as_costs(baseline, candidate, question.higher_is_better);
  const auto change = estimate_change(before, after, true, kStoppingConfidence);
  if (!change) return true;  // No number of samples would give an interval.
  const double low = change->low_pct, high = change->high_pct, threshold = question.threshold_pct;
  if (low > threshold) return true;
  if (const Outliers outliers = find_outliers(before, after);
      outliers.would_change(judge(change->change_pct(), low, high, threshold), threshold))
    return outliers.count >= Outliers::kPastChance;
  if (question.is_gate && before.size() < kFewestToPassAGate) return false;
  return (high < 0 && high - low < kWidestGainPoints) || (high <= threshold && low >= -threshold);
}

bool is_precise(const Samples& samples) {
  constexpr std::size_t kFewest = 6;
  if (samples.size() < kFewest) return false;
  const TrimmedMean log = trimmed_mean(logarithms(samples));
  return margin(log.variance, log.freedom, kConfidence) < kPrecision;
}

}  // namespace hotwarp::compare
