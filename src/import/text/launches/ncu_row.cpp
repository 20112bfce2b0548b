#include "import/text/launches/ncu_row.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "import/text/launches/ncu_labels.hpp"
#include "import/text/parsing/numbers.hpp"
#include "import/text/parsing/units.hpp"
#include "import/text/parsing/words.hpp"

namespace hotwarp::import {
namespace {

using Words = std::vector<std::string_view>;

bool is_value(std::string_view word) {
  return starts_with_digit(word.substr(word.starts_with('-') ? 1 : 0)) || word == "(!)" || is_absent(word);
}

MetricRow row_with_label(const Words& words, std::size_t label_words) {
  MetricRow row{spanning(words.front(), words[label_words - 1])};
  std::size_t at = label_words;
  const bool is_followed_by_value = at + 1 < words.size() && (is_value(words[at + 1]) || words.back() == "data");
  const bool is_last = at + 1 == words.size() && words[at] != "all";
  if ((is_followed_by_value || is_last) && !is_absent(words[at]) && words[at] != "no" && parse_unit(words[at]))
    row.unit = words[at++];
  if (at < words.size()) row.value = spanning(words[at], words.back());
  return row;
}

}  // namespace

// Columns may be one space apart, and labels and numbers both hold spaces, so the longest known label goes first.
std::optional<MetricRow> parse_metric_row(std::string_view text, std::string_view chart) {
  constexpr std::size_t kMostLabelWords = 12;
  const Words words = split_at_gaps(text);
  if (words.empty()) return std::nullopt;
  if (is_metric_name(words.front())) return row_with_label(words, 1);
  const std::size_t most = std::min(words.size(), kMostLabelWords);
  for (std::size_t count = 2; count <= most; ++count) {  // "Label (name)"
    const std::string_view word = words[count - 1];
    const bool is_bracketed = word.size() > 2 && word.front() == '(' && word.back() == ')';
    if (is_bracketed && is_metric_name(word.substr(1, word.size() - 2))) return row_with_label(words, count);
  }
  std::size_t label_words = 0;
  while (label_words < most && (label_words == 0 || !is_value(words[label_words]))) ++label_words;
  if (label_words < words.size() && is_value(words[label_words])) {
    const std::string_view last = words[label_words - 1];
    const bool is_whole_label = metric_for_label(spanning(words.front(), last)) && !contains(text, ": ");
    const bool ends_in_unit = label_words > 1 && !is_whole_label && parse_unit(last);
    return row_with_label(words, label_words - (ends_in_unit ? 1 : 0));
  }
  for (std::size_t count = most - 1; count > 0; --count) {  // A text value, a damaged one or none.
    if (metric_for_label(spanning(words.front(), words[count - 1]), {}, chart) && words.size() - count <= 2) {
      return row_with_label(words, count);
    }
  }
  return std::nullopt;
}

std::string_view average_of(std::string_view values) {
  const Words words = split_at_gaps(values);
  if (words.empty() || !is_value(words.front())) return values;
  // Each has decimals, so whole words before the last one are its groups of digits.
  std::size_t first = words.size() - 1;
  while (words.size() > 3 && first > 2 && parse_id(words[first - 1])) --first;
  return spanning(words[first], words.back());
}

}  // namespace hotwarp::import
