#include "compare/results/columns.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::compare {
namespace {

using Sense = Column::Sense;
using Values = std::span<const Value>;

bool is_nan(const Value& value) { return value.is_number && std::isnan(value.number); }

// No clock gives this many digits twice. The first two it often does.
bool is_too_exact_for_a_clock(Values values) {
  std::set<std::string_view> seen;
  int digits = 0;
  for (const Value& value : values) digits += seen.insert(value.text).second ? std::max(0, value.digits - 2) : 0;
  return digits >= 3;
}

bool counts_up(Values values) {
  const auto increment = [&](std::size_t i) { return values[i + 1].number - values[i].number; };
  return values.size() >= 3 && values.back().is_number && increment(values.size() - 2) != 0 &&
         std::abs(increment(values.size() - 2) / increment(values.size() - 3) - 1) < 1e-2;
}

class ColumnJudge {
 public:
  ColumnJudge(const ColumnPair& pair, const ColumnContext& context)
      : pair_(pair), context_(context), before_(part(*pair.before.front())), after_(part(pair.after)) {
    count_ = std::min(before_.size(), after_.size());
    double least = 0, most = 0;
    for (std::size_t i = 0; i < before_.size(); ++i) {
      const double number = before_[i].number;
      if (std::isfinite(number) && !(i < count_ && is_mark(number, after_[i].number)))
        least = std::min(least, number), most = std::max(most, number);
    }
    // What passes through zero, or dies away, is as uncertain there as rounding leaves its larger values.
    least_scale_ = std::max(-least, most) * (least < 0 && most > 0 ? 0.1 : 1e-6);
    for (const Column* run : std::span(pair.before).subspan(1)) {
      const Values other = part(*run);
      for (std::size_t i = 0; i < std::min(before_.size(), other.size()); ++i) {
        const double share = gap(before_[i], other[i]);
        noise_ = std::max(noise_, share);
        gaps_ += share > 0 ? 1 : 0;
      }
    }
  }

  void judge() const {
    if (count_ == 0) return;
    if (const char* why = why_it_is_no_result()) {
      const bool is_steady = pair_.before.size() > 1 && noise_ == 0;
      if (is_steady && pair_.before.front()->sense == Sense::kNamedAsClock) doubt_beyond(0, "and may be no timing");
      return ledger().ignored(pair_.name, why);
    }
    if (!judge_nans()) return;
    if (context_.leeway.drifts && before_.front().is_number) return judge_on_average();
    const double allowed = std::max(context_.leeway.share, spread_factor(gaps_) * noise_);
    double farthest = 0;
    bool is_computed = false;
    for (std::size_t i = 0; i < count_; ++i) {
      if (is_excused(i)) continue;
      const double share = gap(before_[i], after_[i]);
      const bool is_exact = before_[i].last_digit == 0 && after_[i].last_digit == 0 && noise_ == 0 &&
                            !context_.leeway.gives_up_precision();
      if (share > (is_exact ? 0 : allowed) && !is_rounding(i)) return report(i);
      if (share <= allowed || pair_.before.front()->sense != Sense::kError) farthest = std::max(farthest, share);
      is_computed |= is_result(i);
    }
    if (noise_ > 0 && allowed > std::max(kWidestTelling, context_.leeway.share)) {
      constexpr double kUnusual = 3;
      if (before_.front().last_digit > 0) doubt_beyond(kUnusual * noise_, "and varies from run to run");
      return ledger().ignored(pair_.name, "varies from run to run");
    }
    is_computed &= !counts_up(before_);
    ledger().compared(is_computed ? pair_.name : "the other lines", farthest, is_computed);
  }

 private:
  Ledger& ledger() const { return context_.ledger; }
  Values part(const Column& column) const { return pair_.by_last ? Values(column.values).last(1) : column.values; }

  // As a share of the first.
  double gap(const Value& a, const Value& b) const {
    if (a.text == b.text || (a.is_number && b.is_number && a.number == b.number)) return 0;
    const double share = std::abs(a.number - b.number) / std::max(std::abs(a.number), least_scale_);
    return a.is_number && b.is_number && !std::isnan(share) ? share : HUGE_VAL;
  }

  // Its name or its unit alone never makes a value a timing. It must also vary, or be too coarse to show that it does.
  const char* why_it_is_no_result() const {
    const Column& column = *pair_.before.front();
    if (column.sense == Sense::kSize) return "a size";
    if (column.sense == Sense::kPlace) return "a path or an address";
    const bool repeats = pair_.before.size() > 1 && noise_ == 0 && is_too_exact_for_a_clock(before_);
    return (column.sense == Sense::kClock || column.sense == Sense::kNamedAsClock) && !repeats ? "a timing" : nullptr;
  }

  // Returns whether there is none.
  bool judge_nans() const {
    for (std::size_t i = 0; i < count_; ++i) {
      if (!is_nan(before_[i]) && !is_nan(after_[i])) continue;
      if (is_nan(before_[i]) && is_nan(after_[i])) {
        ledger().doubt(strf("{} is NaN on both sides", pair_.name), strf("Mend that first. {}", kIgnoreIt));
      } else {
        ledger().differs(difference(i), kIgnoreIt);
        return false;
      }
    }
    return true;
  }

  bool is_excused(std::size_t i) const {
    const Words& words = context_.words;
    const bool is_setting =
        words.candidate.contains(after_[i].text) && !words.baseline.contains(after_[i].text) &&
        (words.baseline.contains(before_[i].text) || std::ranges::includes(words.candidate, words.baseline));
    const bool is_shape =
        words.baseline_shapes.contains(before_[i].text) && words.candidate_shapes.contains(after_[i].text);
    const bool is_early = i < pair_.early && !pair_.by_last && pair_.excuses_early;
    if (before_[i].text != after_[i].text && (is_setting || is_shape || is_early)) {
      ledger().ignored(pair_.name, is_setting ? "a setting"
                                   : is_shape ? "a launch's shape"
                                              : "before the first kernel");
      return true;
    }
    return is_nan(before_[i]);
  }

  // The last digit may flip, if that is a small part of it. And a tiny error is itself made of rounding.
  bool is_rounding(std::size_t i) const {
    constexpr double kLargestFlip = 0.01, kOfErrors = 10, kOfDoubles = 1e-9;
    const double a = std::abs(before_[i].number), b = std::abs(after_[i].number), digit = before_[i].last_digit;
    if (digit > 0 && std::abs(before_[i].number - after_[i].number) < 1.5 * digit && digit <= kLargestFlip * a)
      return true;
    return pair_.before.front()->sense == Sense::kError && std::max(a, b) < context_.leeway.share &&
           std::max(a, b) <= std::max({kOfDoubles, kOfErrors * std::min(a, b), kOfErrors * digit});
  }

  bool is_result(std::size_t i) const {
    const Value& value = before_[i];
    const bool is_error = value.is_number && pair_.before.front()->sense == Sense::kError;
    return (i >= pair_.early || pair_.by_last) &&
           (gap(value, after_[i]) < kWidestTelling || (is_error && is_rounding(i))) &&
           ((is_error && value.number == 0) || (looks_computed(value) && !context_.known.contains(value.text)));
  }

  std::string difference(std::size_t i) const {
    return strf("{} is {}, not {}", pair_.name, elide(after_[i].text, 40), elide(before_[i].text, 40));
  }

  // For a value that is left out, where the data does not speak for it.
  void doubt_beyond(double share, const char* why) const {
    for (std::size_t i = 0; i < count_ && !context_.leeway.has_data; ++i) {
      if (gap(before_[i], after_[i]) > share) return ledger().doubt(strf("{}, {}", difference(i), why), kIgnoreIt);
    }
  }

  // A value that swings this much by itself is mostly a timing without a unit.
  void report(std::size_t i) const {
    if (context_.leeway.doubts_numbers && !std::isinf(after_[i].number))
      return ledger().doubt("the first steps agree, but " + difference(i),
                            strf("`hotwarp run --against` shows whether that varies by itself. {}", kIgnoreIt));
    if (noise_ <= 2 * kWidestTelling) return ledger().differs(difference(i), kIgnoreIt);
    ledger().doubt(difference(i) + ", and varies from run to run", kIgnoreIt);
  }

  void judge_on_average() const {
    const double usual = context_.leeway.on_average, alone = 5 * usual;  // One batch's loss swings that much more.
    std::vector<double> before, after;
    for (std::size_t i = 0; i < count_; ++i) {
      if (is_excused(i) || is_rounding(i)) continue;
      before.push_back(before_[i].number), after.push_back(after_[i].number);
    }
    if (before.empty()) return;
    const auto count = static_cast<double>(before.size());
    double size = 0, shift = 0, squares = 0;
    for (std::size_t i = 0; i < before.size(); ++i) {
      size += std::abs(before[i]) / count;
      shift += (after[i] - before[i]) / count;
      squares += std::pow(after[i] - before[i], 2) / count;
    }
    const double scatter = std::sqrt(std::max(0.0, squares - shift * shift) / count);
    const double allowed = std::max({context_.leeway.share, usual, alone / count, spread_factor(gaps_) * noise_});
    // A few values that explode have a scatter of the size of their shift, and would excuse themselves.
    if (std::abs(shift) <= allowed * size + std::min(3 * scatter, size) || std::ranges::equal(before, after))
      return ledger().compared("later values on average", 0, false);
    std::size_t worst = 0;
    for (std::size_t i = 0; i < count_; ++i) {
      if (gap(before_[i], after_[i]) > gap(before_[worst], after_[worst])) worst = i;
    }
    report(worst);
  }

  const ColumnPair& pair_;
  const ColumnContext& context_;
  Values before_, after_;
  std::size_t count_ = 0, gaps_ = 0;
  double least_scale_ = 0, noise_ = 0;  // The largest gap between runs of the baseline.
};

}  // namespace

bool looks_computed(const Value& value) {
  if (!value.is_number) return !contains_any(value.text, {"/", ":", "-", " "});
  if (!std::isfinite(value.number) || value.number == 0) return false;
  // 4096, 0.125 and 3e-4 are small numbers but for their twos and fives.
  constexpr double kLargestRound = 30;
  std::string digits = value.text.substr(0, value.text.find_first_of("eE"));
  std::erase_if(digits, [](char letter) { return letter < '0' || letter > '9'; });
  double core = std::stod(digits.substr(digits.find_first_not_of('0'), 15));
  for (const double factor : {2, 5}) {
    while (std::fmod(core, factor) == 0) core /= factor;
  }
  return value.digits >= 3 && core > kLargestRound;
}

void judge_column(const ColumnPair& pair, const ColumnContext& context) { ColumnJudge(pair, context).judge(); }

}  // namespace hotwarp::compare
