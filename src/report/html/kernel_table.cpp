#include "report/html/kernel_table.hpp"

#include "base/format.hpp"
#include "report/html/blocks.hpp"
#include "report/html/markup.hpp"

namespace hotwarp::report {
namespace {

constexpr std::size_t kLongestName = 200, kLongestKeywords = 400;

std::string row_html(const std::string& id, const std::vector<Table::Column>& columns, const Row& row,
                     const KernelExtras& extras) {
  std::string html = strf(R"(<tbody id="{}" data-keywords="{}"><tr{}><th scope="row" class="text">)"
                          R"(<button type="button" aria-expanded="false">{}</button></th>)",
                          id, markup_text(extras.keywords, kLongestKeywords), extras.key_attributes,
                          markup_text(display_text(row.front()), kLongestName));
  for (std::size_t i = 1; i < row.size(); ++i) {
    const std::optional<double> key = sort_key(row[i]);
    html += strf("<td{}{}>{}{}</td>", align_attribute(columns[i]), key ? strf(R"( data-value="{}")", *key) : "",
                 columns[i].is_share && key ? meter_html(*key, extras.colour) : "",
                 markup_text(display_text(row[i]), kLongestName));
  }
  return html + strf(R"(</tr><tr hidden><td colspan="{}" class="details"><div>{}</div></td></tr></tbody>)"
                     "\n",
                     columns.size(), extras.details_html);
}

}  // namespace

std::string kernel_table_html(const std::string& id, const Table& table,
                              const std::function<KernelExtras(std::size_t)>& extras_at, std::size_t most_bytes) {
  const std::size_t rows = table.rows.size();
  if (rows == 0) return {};
  std::string html = R"(<div class="kernels"><div class="toolbar">)"
                     R"(<input type="search" placeholder="Filter kernels" aria-label="Filter kernels">)"
                     R"(<output class="faint"></output><button type="button" class="more" hidden>Show all</button>)"
                     R"(</div><div class="scrolls tall"><table><thead><tr>)";
  for (const Table::Column& column : table.columns) {
    html += strf(R"(<th scope="col"{}><button type="button">{}</button></th>)", align_attribute(column),
                 markup_text(column.heading));
  }
  html += "</tr></thead>";
  std::size_t done = 0;
  for (; done < rows && html.size() < most_bytes; ++done)
    html += row_html(strf("{}-{}", id, done), table.columns, table.rows[done], extras_at(done));
  return html + "</table></div></div>" + (done < rows ? left_out_html(format_plural(rows - done, "minor kernel")) : "");
}

}  // namespace hotwarp::report
