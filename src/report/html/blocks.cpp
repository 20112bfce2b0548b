#include "report/html/blocks.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/format.hpp"
#include "report/html/markup.hpp"

namespace hotwarp::report {
namespace {

constexpr std::size_t kMostBlockBytes = 100'000, kLongestCell = 200;

// Returns how many items did not fit.
template <class Items, class Render>
std::size_t append_while_room(const Items& items, std::string& html, Render render) {
  std::size_t done = 0;
  for (; done < items.size() && html.size() < kMostBlockBytes; ++done) html += render(items[done]);
  return items.size() - done;
}

std::string note_rest(std::size_t count, const char* noun) {
  return count == 0 ? "" : left_out_html(format_plural(count, noun));
}

std::string to_html(const Paragraph& paragraph) {
  constexpr std::array kClasses{"plain", "strong", "good", "warning", "bad", "faint"};
  return strf(R"(<p class="{}">{}</p>)", kClasses.at(static_cast<std::size_t>(paragraph.tone)),
              markup_prose(paragraph.text));
}

std::string to_html(const Facts& block) {
  return (block.title.empty() ? "" : strf("<h3>{}</h3>", markup_prose(block.title))) + facts_html(block.facts);
}

std::string value_html(const Fact& fact) {
  if (fact.tag != Fact::Tag::kCode && fact.tag != kVerbatim) return markup_prose(fact.text);
  return strf(R"(<code class="verbatim">{}</code>)",
              fact.tag == kVerbatim ? markup_text(fact.text) : markup_lines(fact.text));
}

std::string row_html(const Table& table, const Row& row) {
  const auto index = static_cast<std::size_t>(&row - table.rows.data());
  std::string html = strf("<tr{}>", index < table.keys.size() ? key_attributes(table.keys[index]) : "");
  for (std::size_t i = 0; i < row.size(); ++i) {
    html += strf("<td{}>{}</td>", align_attribute(table.columns[i]), markup_text(display_text(row[i]), kLongestCell));
  }
  return html + "</tr>";
}

std::string to_html(const Table& table) {
  std::string html = R"(<div class="scrolls" tabindex="0"><table><thead><tr>)";
  for (const Table::Column& column : table.columns) {
    html += strf(R"(<th scope="col"{}>{}</th>)", align_attribute(column), markup_text(column.heading, kLongestCell));
  }
  html += "</tr></thead><tbody>";
  const std::size_t rest = append_while_room(table.rows, html, [&](const auto& row) { return row_html(table, row); });
  return html + "</tbody></table></div>" + note_rest(rest, "more row");
}

}  // namespace

std::string blocks_html(std::span<const Block> blocks) {
  std::string html;
  const std::size_t rest = append_while_room(blocks, html, [](const Block& block) {
    return std::visit([](const auto& one) { return to_html(one); }, block.content);
  });
  return html + note_rest(rest, "more item");
}

std::string facts_html(std::span<const Fact> facts) {
  if (facts.empty()) return {};
  std::string html, previous_label;
  const std::size_t rest = append_while_room(facts, html, [&](const Fact& fact) {
    const bool is_new = std::exchange(previous_label, fact.label) != fact.label && !fact.label.empty();
    return strf("{}<dd{}>{}</dd>", is_new ? strf("<dt>{}</dt>", markup_text(fact.label, kLongestCell)) : "",
                fact.label.empty() ? R"( class="wide")" : "", value_html(fact));
  });
  return strf("<dl>{}</dl>{}", html, note_rest(rest, "more line"));
}

const char* align_attribute(const Table::Column& column) { return column.align == kLeft ? R"( class="text")" : ""; }

std::string left_out_html(const std::string& what) {
  return strf(
      R"(<p class="faint">Left out to keep this page small: {}. <code>--format json</code> has everything.</p>)",
      markup_text(what));
}

std::string meter_html(double percent, std::string_view colour) {
  return strf(R"(<span class="meter"><i style="width:{:.1f}%{}{}"></i></span>)", std::clamp(percent, 0.0, 100.0),
              colour.empty() ? "" : ";background:", colour);
}

}  // namespace hotwarp::report
