// The analysis page's kernels: a row each, which opens on its flaws, source lines, stalls and counters.
#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "model/kernels/metric_catalog.hpp"
#include "report/analysis/analysis_sections.hpp"
#include "report/html/blocks.hpp"
#include "report/html/kernel_table.hpp"
#include "report/html/markup.hpp"
#include "report/pages/analysis_parts.hpp"

namespace hotwarp::report {
namespace {

constexpr std::size_t kMostTableBytes = 1'200'000;  // A quarter of the page's limit, as the timeline has.
constexpr std::size_t kLongestLine = 200;

std::string panel(const char* title, const std::string& html, bool is_full_width = false) {
  return html.empty() ? "" : strf("<div{}><h3>{}</h3>{}</div>", is_full_width ? R"( class="whole")" : "", title, html);
}

std::string shares_html(const std::vector<Share>& shares) {
  constexpr std::size_t kListed = 6;
  std::string html;
  for (std::size_t i = 0; i < std::min(shares.size(), kListed); ++i) {
    html += strf("<li><span>{}</span>{}<span>{}</span></li>", markup_text(shares[i].name, kLongestLine),
                 meter_html(shares[i].pct), format_percent(shares[i].pct));
  }
  return html.empty() ? "" : strf(R"(<ul class="shares">{}</ul>)", html);
}

std::string line_html(const SourceLocation& line, const std::string& remark, bool is_guilty) {
  return strf(
      R"(<li{}><span><b>{}</b> {}</span>{}</li>)", is_guilty ? R"( class="guilty")" : "",
      markup_text(source_phrase(line), kLongestLine), markup_prose(remark),
      line.text.empty() ? "" : strf(R"(<code class="verbatim">{}</code>)", markup_text(trim(line.text), kLongestLine)));
}

// The lines that a flaw points to, then those where warps wait most.
std::string lines_html(const KernelStats& kernel) {
  std::string html;
  for (const Flaw& flaw : kernel.flaws) {
    if (flaw.source) html += line_html(*flaw.source, flaw.title, true);
  }
  for (const auto& [location, samples_pct, stall] : kernel.hot_lines) {
    html += line_html(location,
                      strf("{} of samples{}{}", format_percent(samples_pct), stall.empty() ? "" : ", mostly ", stall),
                      false);
  }
  return html.empty() ? "" : strf(R"(<ul class="lines">{}</ul>)", html);
}

std::string counters_html(const KernelStats& kernel, std::vector<Fact> missing) {
  if (kernel.metrics.empty()) return {};
  Table table{{{"Counter", kLeft}, {"Value"}}};
  for (const auto& [name, value] : kernel.metrics)
    table.rows.push_back({name, Quantity{value, std::string(metric_unit(name))}});
  return strf(R"(<details class="whole"><summary>{}</summary>{}</details>)",
              format_plural(kernel.metrics.size(), "counter"),
              blocks_html(std::array{Block{std::move(table)}, Block{Facts{"", std::move(missing)}}}));
}

std::string details_html(const KernelStats& kernel, bool has_room) {
  std::vector<Fact> facts, missing;
  for (Fact& fact : kernel_block(kernel).facts) {
    if (fact.tag == Fact::Tag::kBreakdown) continue;  // The panels draw these.
    (fact.tag == Fact::Tag::kMissingCounters ? missing : facts).push_back(std::move(fact));
  }
  return strf(R"(<div class="whole">{}</div>)", facts_html(facts)) + panel("Busiest units", shares_html(kernel.units)) +
         panel("Why warps wait", shares_html(kernel.stalls)) + panel("Source lines", lines_html(kernel), true) +
         (has_room ? listing_html(kernel) : "") + counters_html(kernel, std::move(missing));
}

}  // namespace

std::string kernels_html(const Analysis& analysis, Palette& colours) {
  using enum KernelColumn;
  const Table table =
      kernel_table(analysis, analysis.kernels,
                   {kTotal, kShare, kLaunches, kMedian, kMeasuredBound, kSm, kDram, kOccupancy, kLibrary});
  const auto extras_at = [&](std::size_t index) {
    const KernelStats& kernel = analysis.kernels[index];
    return KernelExtras{join({path_text(kernel.stage), kernel.launched_by, kernel.name}, " "),
                        details_html(kernel, index < Listing::kShownKernels), colours.colour(kernel.short_name),
                        key_attributes(kernel_key(kernel.name))};
  };
  return kernel_table_html("kernel", table, extras_at, kMostTableBytes);
}

}  // namespace hotwarp::report
