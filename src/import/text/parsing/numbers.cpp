#include "import/text/parsing/numbers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "import/text/parsing/words.hpp"

namespace hotwarp::import {
namespace {

constexpr std::string_view kMarks = ".,' ";
constexpr std::size_t kGroupDigits = 3, kPrintfDecimals = 6;
constexpr std::size_t kLongestNumber = 64;
constexpr std::size_t kSpreadsheetDigits = 10;  // A spreadsheet gives longer numbers an exponent.

bool can_be_decimal(char mark) { return mark == '.' || mark == ','; }
char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

// Digits alone, or groups of three under one mark. India groups by two above the last three.
bool is_well_grouped(std::string_view whole) {
  const std::size_t first = whole.find_first_of(kMarks);
  if (first == std::string_view::npos) return true;
  if (first == 0 || first > kGroupDigits || whole.front() == '0') return false;
  const std::vector<std::string_view> groups = split(whole.substr(first + 1), whole[first]);
  return groups.back().size() == kGroupDigits && std::all_of(groups.begin(), groups.end(), [](std::string_view group) {
           return (group.size() == 2 || group.size() == kGroupDigits) && parse_id(group);
         });
}

std::optional<double> to_double(bool is_negative, std::string_view whole, std::string_view fraction,
                                std::string_view exponent) {
  std::string plain;
  std::copy_if(whole.begin(), whole.end(), std::back_inserter(plain), is_digit);
  if (!fraction.empty()) plain.append(".").append(fraction);
  plain.append(exponent);
  double value = 0;
  const char* const end = plain.data() + plain.size();
  const auto result = std::from_chars(plain.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end || !std::isfinite(value)) return std::nullopt;
  return is_negative ? -value : value;
}

}  // namespace

bool is_absent(std::string_view cell) {
  if (starts_with_digit(cell)) return false;
  const std::string word = to_lower(cell.substr(cell.starts_with('-') ? 1 : 0));
  return word.empty() || word == "n/a" || word == "#n/a" || word == "na" || word == "none" || word == "null" ||
         word == "inf" || word == "nan" || word == "no data" || starts_with_any(word, {"nan(", "<"});
}

std::optional<bool> NumberReader::is_decimal(char mark, Kind kind) const {
  if (decimal_) return mark == *decimal_;
  // Trailing zeros show that no spreadsheet touched ncu's numbers, so three digits are a group. This is how
  // 628.032000 comes to stand beside the integer 4.096: only the integer follows the locale.
  if (kind == Kind::kMetric && saw_padded_metric_) return false;
  constexpr std::uint64_t kClearMajority = 10;  // A typing slip or a stray line must not unsettle a whole file.
  const auto [for_it, against] =
      mark == '.' ? std::pair(point_votes_, comma_votes_) : std::pair(comma_votes_, point_votes_);
  if (for_it > kClearMajority * against) return true;
  return against > kClearMajority * for_it ? std::optional(false) : std::nullopt;
}

bool NumberReader::settle(std::string_view text, char mark, Kind kind) {
  const std::optional<bool> verdict = is_decimal(mark, kind);
  const auto is_alike = [&](const Doubt& old) {
    return old.mark == mark && old.kind == kind && old.was_decimal == verdict;
  };
  if (std::none_of(doubts_.begin(), doubts_.end(), is_alike)) {
    doubts_.push_back({mark, kind, verdict, std::string(text), line_});
  }
  return verdict.value_or(mark == '.');
}

std::optional<double> NumberReader::read(std::string_view text, Kind kind) {
  const bool is_negative = text.starts_with('-');
  const std::string_view number = text.substr(is_negative || text.starts_with('+') ? 1 : 0);
  const std::string_view digits = number.substr(0, number.find_first_not_of("0123456789.,' "));
  const std::string_view exponent = number.substr(digits.size());
  if (digits.empty() || !is_digit(digits.back()) || number.size() > kLongestNumber) return std::nullopt;

  const std::size_t last = digits.find_last_of(kMarks);
  const char mark = last == std::string_view::npos ? '\0' : digits[last];
  const std::string_view before = digits.substr(0, last), after = digits.substr(last + 1);
  const bool may_be_fraction = can_be_decimal(mark) && !contains(before, {&mark, 1}) && is_well_grouped(before);
  const bool may_be_group = is_well_grouped(digits) && (exponent.empty() || !may_be_fraction);
  if (!may_be_fraction && !may_be_group) return std::nullopt;
  if (!exponent.empty() && !to_double(false, "1", "", exponent)) return std::nullopt;

  const bool is_in_doubt = may_be_fraction && may_be_group && kind != Kind::kWhole;
  const bool is_fraction = is_in_doubt ? settle(text, mark, kind) : !may_be_group;
  if (!is_in_doubt && can_be_decimal(mark)) vote_for_decimal(is_fraction ? mark : other_mark(mark));
  saw_padded_metric_ |= is_fraction && kind != Kind::kReal && after.size() == kPrintfDecimals && after.back() == '0';
  saw_rounded_ |=
      exponent.starts_with("E+") && parse_id(exponent.substr(2)) > std::max(after.size(), kSpreadsheetDigits);
  return is_fraction ? to_double(is_negative, before, after, exponent) : to_double(is_negative, digits, "", exponent);
}

void NumberReader::check_doubts() const {
  for (const Doubt& doubt : doubts_) {
    if (doubt.was_decimal && doubt.was_decimal == is_decimal(doubt.mark, doubt.kind)) continue;
    throw Error(strf("line {}: the '{}' in {} could mark decimals or thousands, and the other numbers do not settle it",
                     doubt.line, doubt.mark, doubt.text),
                "Say which is the decimal mark: add `--decimal point` or `--decimal comma`.");
  }
}

}  // namespace hotwarp::import
