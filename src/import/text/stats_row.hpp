#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "import/text/parsing/numbers.hpp"
#include "import/text/parsing/table.hpp"
#include "import/text/parsing/units.hpp"
#include "model/basics.hpp"

namespace hotwarp::import {

// The units of one table from nsys or nvprof, which may stand in its headings, in a row of their own or in each cell.
struct StatsUnits {
  Cells by_column = {};
  double unlabelled_bytes = 1024;  // Old tables of sizes are in KiB, and say so only in their titles.
  double kilo = 1000;
};

// The values of one row. Each getter gives nothing for an absent value, and marks the row unsound for a bad one.
class StatsRow {
 public:
  StatsRow(Cells cells, const StatsUnits& units, NumberReader& numbers)
      : cells_(std::move(cells)), units_(units), numbers_(numbers) {}

  std::string_view text(ColumnIndex column) const { return cell_at(cells_, column); }
  std::optional<std::uint64_t> count(ColumnIndex column);
  std::optional<double> real(ColumnIndex column);
  std::optional<Nanos> time(ColumnIndex column);
  std::optional<double> average_ns(ColumnIndex column);
  std::optional<double> bytes(ColumnIndex column);

  bool is_sound() const { return is_sound_; }
  // For a line that is not a sound row: damaged if it is mostly numbers, and otherwise foreign.
  TableReader::Fit misfit() const;

 private:
  std::optional<double> amount(ColumnIndex column, Unit::Of of, bool is_whole_in_base_unit);

  Cells cells_;
  const StatsUnits& units_;
  NumberReader& numbers_;
  bool is_sound_ = true;
};

// The units that the headings name.
StatsUnits units_of(const TableLayout& layout);
// nvprof's CSV has its units in the row under the header. Returns whether `cells` were that row.
bool take_units_row(const Cells& cells, StatsUnits& units);

// "[CUDA memcpy HtoD]", "[CUDA memset]", "[Unified Memory Memcpy DtoH]"
bool names_transfer(std::string_view name);
// nsys writes "domain:name", and ":name" in the default domain.
std::string_view range_name(std::string_view cell);

}  // namespace hotwarp::import
