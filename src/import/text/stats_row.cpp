#include "import/text/stats_row.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "import/text/parsing/words.hpp"

namespace hotwarp::import {

std::optional<double> StatsRow::amount(ColumnIndex column, Unit::Of of, bool is_whole_in_base_unit) {
  const std::string_view cell = text(column);
  if (is_absent(cell)) return std::nullopt;
  const std::size_t end = cell.find_last_of("0123456789") + 1;
  const std::string_view suffix = trim(cell.substr(end));
  const std::string_view unit_text = suffix.empty() ? cell_at(units_.by_column, column) : suffix;
  const double unlabelled = of == Unit::Of::kBytes ? units_.unlabelled_bytes : 1;
  const auto unit = unit_text.empty() ? Unit{of, unlabelled} : parse_unit(unit_text, units_.kilo);
  const bool is_whole = is_whole_in_base_unit && unit && unit->scale == 1;
  const auto kind = is_whole ? NumberReader::Kind::kWhole : NumberReader::Kind::kReal;
  const auto number = unit && unit->of == of ? numbers_.read(cell.substr(0, end), kind) : std::nullopt;
  constexpr double kLargest = 2e18;  // Above any time since 1970, and low enough that two can be added.
  if (unit && number && *number >= 0 && *number * unit->scale < kLargest) return *number * unit->scale;
  is_sound_ = false;
  return std::nullopt;
}

std::optional<std::uint64_t> StatsRow::count(ColumnIndex column) {
  const auto value = amount(column, Unit::Of::kOther, true);
  if (!value) return std::nullopt;
  const auto whole = static_cast<std::uint64_t>(*value);
  is_sound_ &= static_cast<double>(whole) == *value;
  return whole;
}

std::optional<double> StatsRow::real(ColumnIndex column) { return amount(column, Unit::Of::kOther, false); }
std::optional<double> StatsRow::average_ns(ColumnIndex column) { return amount(column, Unit::Of::kTime, false); }
std::optional<double> StatsRow::bytes(ColumnIndex column) { return amount(column, Unit::Of::kBytes, true); }

std::optional<Nanos> StatsRow::time(ColumnIndex column) {
  const auto ns = amount(column, Unit::Of::kTime, true);
  return ns ? std::optional(to_nanos(*ns)) : std::nullopt;
}

TableReader::Fit StatsRow::misfit() const {
  const auto numbers = std::count_if(cells_.begin(), cells_.end(), starts_with_digit);
  const bool is_meant =
      numbers >= 2 && 2 * static_cast<std::size_t>(numbers) >= std::min(cells_.size(), units_.by_column.size());
  return is_meant ? TableReader::Fit::kDamaged : TableReader::Fit::kForeign;
}

StatsUnits units_of(const TableLayout& layout) {
  StatsUnits units;
  for (const Column& column : layout.columns()) units.by_column.push_back(column.unit);
  return units;
}

bool take_units_row(const Cells& cells, StatsUnits& units) {
  const auto is_time = [](const std::string& cell) {
    return cell == "s" || cell == "ms" || cell == "us" || cell == "ns";
  };
  if (std::none_of(cells.begin(), cells.end(), is_time) || std::any_of(cells.begin(), cells.end(), starts_with_digit)) {
    return false;
  }
  std::copy_n(cells.begin(), std::min(cells.size(), units.by_column.size()), units.by_column.begin());
  return true;
}

bool names_transfer(std::string_view name) {
  return name.starts_with('[') && contains_any(name, {"memcpy", "Memcpy", "memset"});
}

std::string_view range_name(std::string_view cell) { return cell.substr(cell.starts_with(':') ? 1 : 0); }

}  // namespace hotwarp::import
