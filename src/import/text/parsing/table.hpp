// What every table has in common, whether it is CSV, drawn in columns, or collapsed to single spaces.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hotwarp::import {

using Cells = std::vector<std::string>;
using ColumnIndex = std::optional<std::size_t>;

// Empty if the table has no such column or the row stops short of it.
inline std::string_view cell_at(const Cells& cells, ColumnIndex column) {
  return column && *column < cells.size() ? std::string_view(cells[*column]) : std::string_view();
}

struct Column {
  explicit Column(std::string_view heading);

  std::string label;  // The heading without its unit: "Total Time"
  std::string unit;   // "ns"
  std::string key;    // The label's letters and digits in lower case: "totaltime". A share of time is "time%".
};

// A header line, and how to cut the lines under it.
class TableLayout {
 public:
  explicit TableLayout(std::string_view header);

  const std::vector<Column>& columns() const { return columns_; }
  // The first of these keys that some column has.
  ColumnIndex find(std::initializer_list<std::string_view> keys) const;
  bool is_delimited() const { return delimiter_ != ' '; }

  void take_ruler(std::string_view ruler);
  // Trimmed cells; those that are empty at the end may be missing. If the columns are known only by single spaces,
  // `wordy_column` gets the words that are left over.
  Cells split(std::string_view line, ColumnIndex wordy_column = {}) const;

 private:
  std::optional<Cells> split_by_ruler(std::string_view line) const;
  Cells split_words(std::string_view line, std::size_t wordy_column) const;

  char delimiter_ = ' ';
  std::vector<Column> columns_;
  std::vector<std::size_t> column_starts_;  // As the ruler shows them.
};

// Reads the rows of one kind of table.
class TableReader {
 public:
  enum class Fit : std::uint8_t {
    kRow,
    kDamaged,  // Meant as a row, but unreadable.
    kForeign,  // Other text.
  };

  explicit TableReader(TableLayout layout) : layout_(std::move(layout)) {}
  virtual ~TableReader() = default;

  virtual Fit take(std::string_view line) = 0;
  // Whether its rows are so distinct that they can be picked out from any other text that comes between them.
  virtual bool outlasts_other_text() const { return false; }
  virtual void finish() {}

  TableLayout& layout() { return layout_; }

 protected:
  TableLayout layout_;
};

}  // namespace hotwarp::import
