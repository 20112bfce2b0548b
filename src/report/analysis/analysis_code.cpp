// The tables of lines, operators, modules and phases.
#include <algorithm>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "report/analysis/analysis_sections.hpp"

namespace hotwarp::report {
namespace {

constexpr std::size_t kCodeRowsInFull = 25;

Table cost_table(const std::string& subject) {
  return {{{subject, kLeft}, {"GPU"}, {"Host"}, {"Waiting"}, {"Launches"}}};
}

Row cost_row(std::string name, const Cost& cost, const PerStep& each) {
  return {std::move(name), each.time(cost.gpu_ns), each.time(cost.host_ns), each.time(cost.wait_ns),
          Reading{each(cost.launches)}};
}

Table line_table(const Code& code, std::size_t rows, const PerStep& each) {
  Table table = cost_table(each.heading("Line"));
  table.columns.push_back({"", kLeft});
  for (const LineStats& line : first_of(code.lines, rows)) {
    const SourceLocation& place = line.location;
    table.rows.push_back(cost_row(source_phrase(place), line, each));
    table.keys.push_back(line_key(place));
    table.rows.back().emplace_back(elide(place.text.empty() && !place.file.empty() ? place.function : place.text, 60));
  }
  return table;
}

Table operator_table(const Code& code, const PerStep& each) {
  Table table{{{each.heading("Operator"), kLeft},
               {"GPU"},
               {"Calls"},
               {"Phase", kLeft},
               {"Inputs", kLeft},
               {"Type", kLeft},
               {"TFLOP/s"},
               {"Of roof"},
               {"Mostly at", kLeft}}};
  for (const OperatorStats& row : first_of(code.operators, kCodeRowsInFull)) {
    const std::string type = row.type != MathType::kUnknown ? std::string(to_string(row.type))
                             : row.operands.empty()         ? ""
                                                            : row.operands.front().type;
    table.rows.push_back(
        {row.name, each.time(row.gpu_ns), Reading{each(row.calls)},
         std::string(row.phase == Phase::kOther ? "" : to_string(row.phase)), elide(shapes_text(row.operands), 48),
         type, Reading{row.flops ? std::optional(ratio(*row.flops, ratio(row.gpu_ns, row.calls)) / 1e3) : std::nullopt},
         percentage(row.roof_pct), row.source ? source_phrase(*row.source) : ""});
    table.keys.push_back(operator_key(row.name));
  }
  return table;
}

}  // namespace

void add_code(const Analysis& analysis, Detail detail, Document& document) {
  constexpr std::size_t kOnOneScreen = 4;
  const Code& code = analysis.code;
  const PerStep each(analysis);
  const auto add = [&](const Table& table) {
    if (!table.rows.empty()) document.add(table);
  };
  if (detail == Detail::kOneScreen) {
    if (!code.lines.empty()) document.add(Need::kLeast, line_table(code, kOnOneScreen, each));
    return;
  }

  if (!code.lines.empty() || !code.modules.empty() || !code.phases.empty())
    document.begin({"Lines", Section::Tag::kLines});
  add(line_table(code, kCodeRowsInFull, each));
  for (const auto& [subject, rows] : {std::pair("Phase", &code.phases), std::pair("Module", &code.modules)}) {
    Table table = cost_table(each.heading(subject));
    for (const NamedCost& row : first_of(*rows, kCodeRowsInFull)) table.rows.push_back(cost_row(row.name, row, each));
    add(table);
  }
  if (!code.operators.empty()) {
    document.begin({"Operators"});
    add(operator_table(code, each));
    if (std::ranges::all_of(code.operators, [](const OperatorStats& row) { return row.operands.empty(); }))
      document.add(Paragraph{"No tensor shapes were recorded, so the FLOPs are unknown.", Tone::kFaint});
    Table kinds{{{each.heading("Kind"), kLeft}, {"GPU"}, {"Share", Table::Align::kRight, true}}};
    for (const NamedCost& kind : code.kinds)
      kinds.rows.push_back({kind.name, each.time(kind.gpu_ns), share_of(kind.gpu_ns, code.total.gpu_ns)});
    add(kinds);
  }
}

}  // namespace hotwarp::report
