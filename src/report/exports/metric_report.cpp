#include "report/exports/metric_report.hpp"

#include <array>

#include "base/format.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "model/kernels/kernel_name.hpp"
#include "report/document/notice_json.hpp"

namespace hotwarp::report {
namespace {

Cell metric_cell(const MetricTable::Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  const auto* number = std::get_if<double>(&value);
  return number != nullptr ? Reading{*number} : Reading{};
}

std::string shape_of(const MetricTable::Row& row) { return row.launch.shape ? to_string(*row.launch.shape) : ""; }

std::string heading_of(const MetricTable::Column& column) {
  return column.unit.empty() ? column.name : strf("{} [{}]", column.name, column.unit);
}

Table side_by_side(const MetricTable& metrics) {
  Table table{{{"Kernel", kLeft}, {"Grid x block"}, {"Launches"}}};
  for (const MetricTable::Column& column : metrics.columns) table.columns.push_back({heading_of(column)});
  for (const MetricTable::Row& row : metrics.rows) {
    auto& cells = table.rows.emplace_back(Row{short_name(row.kernel), shape_of(row), Count{row.launches}});
    for (const MetricTable::Value& value : row.values) cells.push_back(metric_cell(value));
  }
  return table;
}

void add_block(const MetricTable& metrics, const MetricTable::Row& row, Document& document) {
  std::vector<std::string> title{short_name(row.kernel), shape_of(row),
                                 row.stage.empty() ? "" : "in " + path_text(row.stage),
                                 row.launches > 1 ? strf("mean of {}", format_plural(row.launches, "launch")) : ""};
  std::erase(title, "");
  Table table{{{"Metric", kLeft}, {"Value"}, {"Unit"}}};
  for (std::size_t column = 0; column < metrics.columns.size(); ++column) {
    table.rows.push_back({metrics.columns[column].name, metric_cell(row.values[column]), metrics.columns[column].unit});
  }
  document.begin({join(title, " · ")});
  document.add(std::move(table));
}

std::optional<std::array<std::uint32_t, 3>> sizes(const MetricTable::Row& row, Dim3 LaunchShape::*part) {
  if (!row.launch.shape) return std::nullopt;
  const Dim3& size = *row.launch.shape.*part;
  return std::array{size.x, size.y, size.z};
}

void write_row(JsonWriter& json, const MetricTable& table, const MetricTable::Row& row) {
  json.field("kernel", row.kernel).text_or_null("full_name", row.launch.full_name);
  json.field("grid", sizes(row, &LaunchShape::grid)).field("block", sizes(row, &LaunchShape::block));
  json.text_or_null("stage", path_text(row.stage)).field("launches", row.launches);
  json.field("values", [&] {
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      const std::string& name = table.columns[column].name;
      if (const auto* number = std::get_if<double>(&row.values[column])) {
        json.field(name, *number);
      } else {
        json.text_or_null(name, exact_text(metric_cell(row.values[column]), {}));
      }
    }
  });
}

void write_metrics(JsonWriter& json, const MetricTable& table) {
  json.field("schema", "hotwarp.metrics/1");
  json.objects("inputs", table.inputs,
               [&](const Input& input) { json.field("path", input.path).field("format", input.format_name()); });
  json.field("per", table.per_kernel ? "kernel" : "launch");
  json.objects("metrics", table.columns, [&](const MetricTable::Column& column) {
    json.field("name", column.name).text_or_null("unit", column.unit).field("sources", column.sources);
  });
  json.objects("rows", table.rows, [&](const MetricTable::Row& row) { write_row(json, table, row); });
  write_notices(json, table.notices);
}

}  // namespace

Document metric_document(const MetricTable& table, std::size_t width) {
  constexpr std::size_t kKernelColumnsWidth = 50;  // A short name, a shape and a count of launches.
  constexpr std::size_t kGap = 2;
  std::size_t needed = kKernelColumnsWidth;
  for (const MetricTable::Column& column : table.columns) needed += heading_of(column).size() + kGap;
  if (needed <= width) return Document(side_by_side(table));
  Document document;
  for (const MetricTable::Row& row : table.rows) add_block(table, row, document);
  return document;
}

Table metric_data_table(const MetricTable& metrics) {
  Table table{{{"kernel"}, {"grid"}, {"block"}, {"stage"}, {"launches"}}};
  table.sound_digits = 15;  // Scaling to a base unit leaves rounding noise in the last digits.
  for (const MetricTable::Column& column : metrics.columns) table.columns.push_back({heading_of(column)});
  for (const MetricTable::Row& row : metrics.rows) {
    const auto extent = [&](Dim3 LaunchShape::*part) {
      const auto size = sizes(row, part);
      return size ? strf("({}, {}, {})", (*size)[0], (*size)[1], (*size)[2]) : "";
    };
    auto& cells = table.rows.emplace_back(Row{row.kernel, extent(&LaunchShape::grid), extent(&LaunchShape::block),
                                              path_text(row.stage), Count{row.launches}});
    for (const MetricTable::Value& value : row.values) cells.push_back(metric_cell(value));
  }
  return table;
}

Table metric_name_table(const MetricTable& metrics) {
  Table table{{{"metric", kLeft}, {"unit"}}};
  for (const MetricTable::Column& column : metrics.columns) table.rows.push_back({column.name, column.unit});
  return table;
}

std::string metric_json(const MetricTable& table) {
  JsonWriter json;
  json.value([&] { write_metrics(json, table); });
  return json.finish();
}

}  // namespace hotwarp::report
