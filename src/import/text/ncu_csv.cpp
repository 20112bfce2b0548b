#include "import/text/ncu_csv.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/text.hpp"
#include "import/text/parsing/words.hpp"

namespace hotwarp::import {
namespace {

constexpr std::size_t kMostFacts = 32;  // More than there are, unless a header repeats them.

bool has_open_quote(std::string_view line) { return std::count(line.begin(), line.end(), '"') % 2 != 0; }

ColumnIndex name_column(const TableLayout& layout) {
  return layout.find({"kernelname", "demangledname", "functionname", "mangledname"});
}

// A table whose rows each name their launch.
class LaunchRows : public TableReader {
 public:
  LaunchRows(const TableLayout& header, Paste& paste) : TableReader(header), paste_(paste) {
    for (std::size_t column = 0; column < header.columns().size(); ++column) {
      const std::string& key = header.columns()[column].key;
      if (LaunchDraft::is_fact(key) && facts_.size() < kMostFacts) facts_.push_back(column);
    }
  }

  bool outlasts_other_text() const override { return true; }

 protected:
  // Whether the row is sound as far as its shape tells.
  Fit fit(const Cells& cells, std::string_view line) const {
    const bool has_id = id_ ? starts_with_digit(cell_at(cells, id_)) : cells.size() > layout_.columns().size() / 2;
    if (paste_.cell() != cell_) return Fit::kForeign;
    if (!has_id || cells.size() < 3 || cell_at(cells, name_) == layout_.columns()[name_].label) return Fit::kForeign;
    const bool is_sound =
        !has_open_quote(line) && cells.size() <= layout_.columns().size() && !cell_at(cells, name_).empty();
    return is_sound ? Fit::kRow : Fit::kDamaged;
  }

  LaunchDraft& add_launch(const Cells& cells) {
    LaunchDraft& launch = paste_.add_launch(kNcuCsv);
    launch.origin.process = cell_at(cells, process_);
    launch.origin.id = cell_at(cells, id_);
    for (const std::size_t column : facts_) launch.set_fact(layout_.columns()[column].key, cell_at(cells, column));
    return launch;
  }

  Paste& paste_;
  const std::uint64_t cell_ = paste_.cell();  // A table ends with its notebook's cell.
  const ColumnIndex id_ = layout_.find({"id"}), process_ = layout_.find({"processid"});
  const std::size_t name_ = name_column(layout_).value_or(0);
  std::vector<std::size_t> facts_;
};

class MetricPerRow : public LaunchRows {
 public:
  using LaunchRows::LaunchRows;

  Fit take(std::string_view line) override {
    const Cells cells = layout_.split(line);
    const std::string_view label = cell_at(cells, label_), advice = cell_at(cells, advice_);
    // With --print-details all, small tables of other things stand between the rows.
    const Fit shape = chart_ && cells.size() < layout_.columns().size() / 2 ? Fit::kForeign : fit(cells, line);
    // Advice can run over several lines, and nothing is lost with the rest of it.
    if (shape != Fit::kRow && (shape == Fit::kForeign || advice.empty())) return shape;
    if (label.empty()) {
      if (advice.empty()) return cells.size() > label_.value_or(0) ? Fit::kRow : Fit::kDamaged;
      launch_of(cells)->add_advice(advice);
      return Fit::kRow;
    }
    if (!cell_at(cells, rule_).empty()) return Fit::kDamaged;  // A value's commas have lost their quotes.

    Measure measure(label, cell_at(cells, unit_), cell_at(cells, chart_));
    if (is_summary_) measure.kind = NumberReader::Kind::kMetric;
    LaunchDraft*& launch = launch_of(cells);
    if (!id_ && !is_summary_ && launch->has(measure)) launch = &add_launch(cells);
    return launch->set(measure, cell_at(cells, value_)) ? Fit::kRow : Fit::kDamaged;
  }

 private:
  // A spreadsheet may have sorted the rows, so a launch's need not be together.
  LaunchDraft*& launch_of(const Cells& cells) {
    std::string identity = strf("{} {}", cell_at(cells, id_), cell_at(cells, process_));
    if (id_) identity.append(cell_at(cells, name_));
    for (std::size_t at = 0; !id_ && at < facts_.size(); ++at) identity.append("\n").append(cell_at(cells, facts_[at]));
    LaunchDraft*& launch = launches_[std::hash<std::string>()(identity)];
    if (launch == nullptr) launch = &add_launch(cells);
    return launch;
  }

  const ColumnIndex label_ = layout_.find({"metricname"}), unit_ = layout_.find({"metricunit"});
  const ColumnIndex value_ = layout_.find({"metricvalue", "average"}), chart_ = layout_.find({"bodyitemlabel"});
  const ColumnIndex rule_ = layout_.find({"rulename"}), advice_ = layout_.find({"ruledescription"});

  const bool is_summary_ = !layout_.find({"metricvalue"});
  std::unordered_map<std::size_t, LaunchDraft*> launches_;
};

class LaunchPerRow : public LaunchRows {
 public:
  LaunchPerRow(const TableLayout& header, Paste& paste) : LaunchRows(header, paste) { find_measures({}); }

  bool has_measures() const { return !measures_.empty(); }

  Fit take(std::string_view line) override {
    const Cells cells = layout_.split(line);
    const bool is_unnamed = cell_at(cells, name_).empty() && cell_at(cells, id_).empty();
    if (!has_rows_ && is_unnamed && std::none_of(cells.begin(), cells.end(), starts_with_digit)) {  // The units.
      find_measures(cells);
      return Fit::kRow;
    }
    if (const Fit shape = fit(cells, line); shape != Fit::kRow) return shape;
    has_rows_ = true;
    LaunchDraft& launch = add_launch(cells);
    for (const auto& [column, measure] : measures_) {
      if (column >= cells.size()) break;
      if (!launch.set(measure, cells[column])) paste_.skip_value(measure.metric);
    }
    return Fit::kRow;
  }

 private:
  void find_measures(const Cells& units) {
    measures_.clear();
    for (std::size_t index = 0; index < layout_.columns().size(); ++index) {
      const Column& column = layout_.columns()[index];
      Measure measure(column.label, column.unit.empty() ? cell_at(units, index) : column.unit);
      if (measure.is_known && !LaunchDraft::is_fact(column.key)) measures_.emplace_back(index, std::move(measure));
    }
  }

  std::vector<std::pair<std::size_t, Measure>> measures_;
  bool has_rows_ = false;
};

class LaunchPerColumn : public TableReader {
 public:
  LaunchPerColumn(const TableLayout& header, Paste& paste) : TableReader(header), paste_(paste) {}

  bool outlasts_other_text() const override { return true; }

  Fit take(std::string_view line) override {
    const Cells cells = layout_.split(line);
    if (cells.size() < 2) return Fit::kForeign;
    const Column row(cells.front());
    const Measure measure(row.label, row.unit);
    const bool is_fact = LaunchDraft::is_fact(row.key);
    if (!is_fact && !measure.is_known) return Fit::kForeign;
    if (cells.size() > layout_.columns().size() || has_open_quote(line)) {
      return Fit::kDamaged;
    }
    bool is_sound = true;
    for (std::size_t column = 1; column < cells.size(); ++column) {
      if (launches_.size() < column) launches_.push_back(&paste_.add_launch(kNcuCsv));
      if (is_fact) launches_[column - 1]->set_fact(row.key, cells[column]);
      is_sound &= is_fact || launches_[column - 1]->set(measure, cells[column]);
    }
    return is_sound ? Fit::kRow : Fit::kDamaged;
  }

 private:
  Paste& paste_;
  std::vector<LaunchDraft*> launches_;
};

}  // namespace

std::unique_ptr<TableReader> open_ncu_csv(const TableLayout& header, Paste& paste) {
  const std::vector<Column>& columns = header.columns();
  if (!header.is_delimited() || columns.size() < 2) return nullptr;
  const auto is_id = [](const Column& column) { return parse_id(column.key).has_value(); };
  if (columns.front().key == "id" && std::all_of(columns.begin() + 1, columns.end(), is_id)) {
    paste.end_passage();
    return std::make_unique<LaunchPerColumn>(header, paste);
  }
  if (!name_column(header)) return nullptr;
  paste.end_passage();
  if (header.find({"metricname"}) && header.find({"metricvalue", "average"})) {
    return std::make_unique<MetricPerRow>(header, paste);
  }
  auto table = std::make_unique<LaunchPerRow>(header, paste);
  const bool is_ncu = header.find({"id"}) || std::any_of(columns.begin(), columns.end(), [](const Column& column) {
                        return contains(column.label, "__");
                      });
  return is_ncu && table->has_measures() ? std::move(table) : nullptr;
}

}  // namespace hotwarp::import
