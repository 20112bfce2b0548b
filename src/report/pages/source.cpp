#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "report/html/blocks.hpp"
#include "report/html/markup.hpp"
#include "report/pages/analysis_parts.hpp"

namespace hotwarp::report {
namespace {

// Each costly line with those around it.
std::set<std::size_t> shown_lines(const std::map<std::size_t, const LineStats*>& costly, std::size_t line_count) {
  constexpr std::size_t kAround = 6;
  std::set<std::size_t> shown;
  for (const auto& [number, line] : costly) {
    for (std::size_t near = number > kAround ? number - kAround : 1; near <= std::min(number + kAround, line_count);
         ++near)
      shown.insert(near);
  }
  return shown;
}

std::string file_html(const Analysis& analysis, const std::string& file, bool is_open) {
  constexpr std::size_t kMostCostly = 100, kWidestLine = 200;
  const Code& code = analysis.code;
  std::map<std::size_t, const LineStats*> costly;
  for (const LineStats& line : code.lines) {
    if (line.location.file == file && line.location.line > 0 && costly.size() < kMostCostly)
      costly[line.location.line] = &line;
  }
  const auto is_blamed = [&](std::size_t number) {
    return std::ranges::any_of(analysis.diagnosis.findings, [&](const Finding& one) {
      return !one.sites.empty() && one.sites.front().location.file == file && one.sites.front().location.line == number;
    });
  };
  const SteadyState* steady = analysis.judged_steps();
  const auto cell = [&](Nanos ns) {
    return strf("<td>{}</td>", ns > 0 ? format_duration(ratio(ns, steady != nullptr ? steady->steps : 1)) : "");
  };
  const std::vector<std::string_view> texts = split(code.sources.at(file), '\n');
  std::string rows;
  std::size_t last = 0;
  for (const std::size_t number : shown_lines(costly, texts.size())) {
    if (number > std::exchange(last, number) + 1) rows += R"(<tr><td colspan="5"></td><td class="text">…</td></tr>)";
    const Cost cost = costly.contains(number) ? static_cast<const Cost&>(*costly[number]) : Cost();
    std::string_view text = texts[number - 1];
    text.remove_suffix(text.ends_with('\r') ? 1 : 0);
    rows += strf(R"(<tr{}{}><td>{}</td>{}{}{}<td>{}</td><td class="text">{}</td></tr>)"
                 "\n",
                 is_blamed(number) ? R"( class="guilty")" : "",
                 costly.contains(number) ? key_attributes(line_key(costly[number]->location)) : "",
                 cost.weight() > 0 ? meter_html(100 * ratio(cost.weight(), code.lines.front().weight())) : "",
                 cell(cost.gpu_ns), cell(cost.host_ns), cell(cost.wait_ns), number,
                 markup_text(replace_all(text, "\t", "    "), kWidestLine));
  }
  return strf(R"(<details class="source"{}><summary>{}</summary><div class="scrolls"><table><thead><tr><th></th>)"
              R"(<th>GPU</th><th>Host</th><th>Waiting</th><th></th><th class="text">{}</th></tr></thead>)"
              "<tbody>{}</tbody></table></div></details>",
              is_open ? " open" : "", markup_text(file), steady != nullptr ? "Times are per step" : "", rows);
}

}  // namespace

std::string flames_html(const Analysis& analysis) {
  const std::string figures = figures_html(flame_charts(analysis));
  return figures.empty() ? "" : strf(R"(<div class="flames">{}</div>)", figures);
}

// The files come in the order of their costliest lines.
std::string sources_html(const Analysis& analysis) {
  constexpr std::size_t kMostFiles = 8;
  std::set<std::string_view> done;
  std::string html;
  for (const LineStats& line : analysis.code.lines) {
    const std::string& file = line.location.file;
    if (done.size() < kMostFiles && analysis.code.sources.contains(file) && done.insert(file).second)
      html += file_html(analysis, file, done.size() == 1);
  }
  return html;
}

}  // namespace hotwarp::report
