#include "import/text/parsing/table.hpp"

#include <algorithm>
#include <cctype>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/text/parsing/limits.hpp"
#include "import/text/parsing/words.hpp"

namespace hotwarp::import {
namespace {

std::string_view after_blanks(std::string_view text, char delimiter) {
  while (text.starts_with(' ') || (text.starts_with('\t') && delimiter != '\t')) text.remove_prefix(1);
  return text;
}

// Takes one field of RFC 4180 off `line`, up to its delimiter. People edit these files, so blanks may surround the
// quotes, the last quote may be missing, and one that neither is doubled nor ends the field is text.
std::string take_field(std::string_view& line, char delimiter) {
  const auto take_until = [&](char end) {
    const std::string_view taken = line.substr(0, line.find(end));
    line.remove_prefix(taken.size());
    return taken;
  };
  line = after_blanks(line, delimiter);
  if (!line.starts_with('"')) return std::string(take_until(delimiter));
  line.remove_prefix(1);
  std::string field(take_until('"'));
  while (!line.empty()) {
    const std::string_view rest = after_blanks(line.substr(1), delimiter);
    if (rest.empty() || rest.front() == delimiter) {
      line = rest;
      break;
    }
    line.remove_prefix(line.starts_with(R"("")") ? 2 : 1);
    field.append(1, '"').append(take_until('"'));
  }
  return field;
}

Cells split_delimited(std::string_view line, char delimiter) {
  Cells cells;
  for (; cells.size() <= kColumns.most; line.remove_prefix(1)) {
    cells.emplace_back(trim(take_field(line, delimiter)));
    if (line.empty()) break;
  }
  kColumns.check(cells.size());
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

char delimiter_of(std::string_view header) {
  constexpr std::string_view kDelimiters = ",;\t|";
  const auto count = [&](char delimiter) { return std::count(header.begin(), header.end(), delimiter); };
  const char commonest =
      *std::max_element(kDelimiters.begin(), kDelimiters.end(), [&](char a, char b) { return count(a) < count(b); });
  const bool is_only_indent = commonest == '\t' && !contains(trim(header), "\t");
  return count(commonest) == 0 || is_only_indent ? ' ' : commonest;
}

// Where single spaces part the columns, only a list of the headings that have several words can tell them apart.
Cells split_headings(std::string_view header) {
  static const Pattern kHeading(
      R"(^\s*((?:Total (?:Proj |Range )?(?:Time|Size|Bytes|GPU Ops|Dur)|Num Calls|(?:Kernel|API|Thread) Name|API Function|)"
      R"((?:Avg|Min|Max|Grid|Block) Size|NVTX (?:Range|Inst)|Kern Inst|Range Instances|Proj \w+|)"
      R"((?:API|Queue|Kernel) (?:Start|Dur)|Avg (?:GPU Ops|Range Lvl|Num Child)|\S+)(?: ?\([^()\s]*\))?))");
  constexpr std::size_t kMostHeadings = 64;
  const std::vector<std::string_view> spaced = split_at_gaps(header, 2);
  Cells headings(spaced.begin(), spaced.end());
  const auto is_one_heading = [](const std::string& text) {
    const auto found = kHeading.search(text);
    return contains_any(text, {"Page", "Migration", "Virtual", "Unified"}) || (found && (*found)[1] == text);
  };
  if (headings.size() > kMostHeadings || std::all_of(headings.begin(), headings.end(), is_one_heading)) return headings;
  headings.clear();
  for (auto found = kHeading.search(header); found && headings.size() < kMostHeadings;
       found = kHeading.search(header)) {
    headings.emplace_back((*found)[1]);
    header.remove_prefix((*found)[0].size());
  }
  return headings;
}

}  // namespace

Column::Column(std::string_view heading) {
  // The GUI may add a total after the unit: "Duration [us] (1,234.5)".
  static const Pattern kWithUnit(R"(^(.*?) ?(?:\[([^\[\] ]*)\](?: \(.*\))?|\(([^() ]{1,12})\))$)");
  const bool may_have_unit = heading.ends_with(')') || heading.ends_with(']');
  const auto parts = may_have_unit ? kWithUnit.search(heading) : std::nullopt;
  label = parts ? (*parts)[1] : heading;
  if (parts) unit = (*parts)[2].empty() ? (*parts)[3] : (*parts)[2];
  key = to_lower(label);
  std::erase_if(key, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '%'; });
  if (key == "time" && unit == "%") key = "time%";
}

TableLayout::TableLayout(std::string_view header) : delimiter_(delimiter_of(header)) {
  for (const std::string& heading : is_delimited() ? split_delimited(header, delimiter_) : split_headings(header)) {
    columns_.emplace_back(heading);
  }
  // nvprof fills this column only where its value changes, so its reader takes the value off the line.
  if (!is_delimited() && !columns_.empty() && columns_.front().key == "type") columns_.erase(columns_.begin());
}

ColumnIndex TableLayout::find(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    const auto found =
        std::find_if(columns_.begin(), columns_.end(), [&](const Column& one) { return one.key == key; });
    if (found != columns_.end()) return found - columns_.begin();
  }
  return std::nullopt;
}

void TableLayout::take_ruler(std::string_view ruler) {
  const std::vector<std::string_view> dashes = split_at_gaps(ruler);
  if (dashes.size() != columns_.size() || split_at_gaps(ruler, 2).size() != dashes.size()) return;
  column_starts_.clear();
  for (const std::string_view dash : dashes) column_starts_.push_back(dash.data() - ruler.data());
}

std::optional<Cells> TableLayout::split_by_ruler(std::string_view line) const {
  if (column_starts_.empty() || line.size() <= column_starts_.back()) return std::nullopt;
  Cells cells;
  for (std::size_t column = 0; column < column_starts_.size(); ++column) {
    const std::size_t start = column == 0 ? 0 : column_starts_[column];
    if (column > 0 && line.substr(start - 2, 2) != "  ") return std::nullopt;
    const std::size_t end = column + 1 < column_starts_.size() ? column_starts_[column + 1] : line.size();
    cells.emplace_back(trim(line.substr(start, end - start)));
  }
  return cells;
}

Cells TableLayout::split_words(std::string_view line, std::size_t wordy_column) const {
  const std::vector<std::string_view> words = split_at_gaps(line);
  const auto words_in = [](const Column& column) -> std::size_t { return column.key.ends_with("xyz") ? 3 : 1; };
  std::size_t needed = 0;
  for (const Column& column : columns_) needed += words_in(column);
  if (words.size() < needed) return {words.begin(), words.end()};
  Cells cells;
  for (std::size_t at = 0; at < words.size();) {
    const std::size_t count =
        words_in(columns_[cells.size()]) + (cells.size() == wordy_column ? words.size() - needed : 0);
    cells.emplace_back(spanning(words[at], words[at + count - 1]));
    at += count;
  }
  return cells;
}

Cells TableLayout::split(std::string_view line, ColumnIndex wordy_column) const {
  if (is_delimited()) return split_delimited(line, delimiter_);
  const std::vector<std::string_view> spaced = split_at_gaps(line, 2);
  if (spaced.size() == columns_.size()) return {spaced.begin(), spaced.end()};
  if (auto cells = split_by_ruler(line)) return std::move(*cells);
  return split_words(line, wordy_column.value_or(columns_.size() - 1));
}

}  // namespace hotwarp::import
