// A kernel's source, with its samples, stalls and traffic in the margin, and the instructions of each line.
#include <algorithm>
#include <map>
#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"
#include "report/html/blocks.hpp"
#include "report/html/markup.hpp"
#include "report/pages/analysis_parts.hpp"

namespace hotwarp::report {
namespace {

// Six kernels of this size take half of the room that the table of kernels has.
constexpr std::size_t kMostLines = 300, kMostOperations = 400, kWidestSource = 160;

std::string traffic_cell(double count, double ideal) {
  constexpr double kWorthShowing = 1.1;  // The least that prints as more than 1.0.
  if (ideal <= 0 || count < kWorthShowing * ideal) return strf("<td>{}</td>", count > 0 ? format_number(count) : "");
  return strf(R"(<td class="waste">{} ({:.1f} × ideal)</td>)", format_number(count), count / ideal);
}

std::string margin_html(const Listing::Counts& counts, std::string_view stall) {
  constexpr double kTelling = 0.5;  // Below this share, a line has too few samples to name a stall.
  return strf(R"(<td>{}</td><td class="text stall">{}</td><td>{}</td>{}{})",
              counts.samples_pct > 0 ? meter_html(counts.samples_pct) + format_percent(counts.samples_pct) : "",
              counts.samples_pct >= kTelling ? markup_text(stall) : "",
              counts.executed > 0 ? format_number(counts.executed) : "",
              traffic_cell(counts.sectors, counts.ideal_sectors),
              traffic_cell(counts.wavefronts, counts.ideal_wavefronts));
}

// A column that would be empty has no heading, and so takes no room.
std::string headings_html(const Listing& listing) {
  const auto heading = [&](double Listing::Counts::*count, const char* text) {
    const auto has_it = [&](const Listing::Counts& one) { return one.*count > 0; };
    const bool is_used = std::ranges::any_of(listing.lines, has_it) || std::ranges::any_of(listing.operations, has_it);
    return strf("<th>{}</th>", is_used ? text : "");
  };
  using Counts = Listing::Counts;
  return R"(<th>Samples</th><th class="text">Mostly</th>)" + heading(&Counts::executed, "Executed") +
         heading(&Counts::sectors, "Global sectors") + heading(&Counts::wavefronts, "Shared wavefronts") +
         "<th></th><th></th>";
}

// By line, where -1 is none. Of a long kernel, the instructions with the most samples.
std::map<std::int32_t, std::string> operation_rows(std::vector<Listing::Operation> operations) {
  std::ranges::stable_sort(operations, std::greater(),
                           [](const Listing::Operation& one) { return std::pair(one.samples_pct, one.executed); });
  operations.resize(std::min(operations.size(), kMostOperations));
  std::ranges::sort(operations, {}, &Listing::Operation::offset);
  std::map<std::int32_t, std::string> rows;
  for (const Listing::Operation& one : operations) {
    rows[one.line] += strf(R"(<tr class="sass">{}<td></td><td class="text">    {:04x}  {}</td></tr>)",
                           margin_html(one, ""), one.offset, markup_text(one.text));
  }
  return rows;
}

std::string line_rows(const KernelStats& kernel, std::map<std::int32_t, std::string> operations) {
  const std::vector<Listing::Line>& lines = kernel.listing->lines;
  const auto hottest = std::ranges::max_element(lines, {}, &Listing::Line::samples_pct);
  std::string rows;
  for (std::size_t i = 0; i < std::min(lines.size(), kMostLines); ++i) {
    const SourceLocation& place = lines[i].location;
    const bool is_new_file = i == 0 || lines[i - 1].location.file != place.file;
    if (is_new_file || lines[i - 1].location.line + 1 < place.line) {
      rows += strf(R"(<tr class="file"><td colspan="6"></td><td class="text">{}</td></tr>)",
                   is_new_file ? markup_text(place.file, kWidestSource) : "…");
    }
    const bool is_hottest = &lines[i] == &*hottest;
    const bool is_guilty = std::ranges::any_of(
        kernel.flaws, [&](const Flaw& flaw) { return flaw.source && line_key(*flaw.source) == line_key(place); });
    rows += strf(R"(<tr class="{}{}"{}>{}<td class="faint">{}</td><td class="text">{}</td></tr>{})",
                 is_guilty ? "guilty" : "", is_hottest ? " hottest" : "",
                 lines[i].executed > 0 || lines[i].samples_pct > 0 || is_guilty
                     ? key_attributes(line_key(place), {kernel_key(kernel.name)})
                     : "",
                 margin_html(lines[i], lines[i].stall), place.line,
                 markup_text(replace_all(place.text, "\t", "    "), kWidestSource),
                 operations[static_cast<std::int32_t>(i)]);
  }
  return rows + operations[-1];
}

}  // namespace

std::string listing_html(const KernelStats& kernel) {
  if (!kernel.listing || (kernel.listing->lines.empty() && kernel.listing->operations.empty())) return {};
  const std::vector<Listing::Line>& lines = kernel.listing->lines;
  const std::vector<Listing::Operation>& operations = kernel.listing->operations;
  const std::string part = operations.size() > kMostOperations ? strf(" (the {} busiest of {} instructions)",
                                                                      kMostOperations, format_count(operations.size()))
                                                               : "";
  return strf(R"(<div class="whole listing{}"><h3>One launch, line by line</h3>{})"
              R"(<div class="source scrolls" tabindex="0"><table><thead><tr>{}</tr></thead>)"
              "<tbody>{}</tbody></table></div>{}</div>",
              lines.empty() ? " with-sass" : "",
              operations.empty() ? ""
                                 : strf(R"(<label><input type="checkbox"{}> Show SASS{}</label>)",
                                        lines.empty() ? " checked" : "", part),
              headings_html(*kernel.listing), line_rows(kernel, operation_rows(operations)),
              lines.size() > kMostLines
                  ? strf(R"(<p class="faint">{} left out.</p>)", format_plural(lines.size() - kMostLines, "more line"))
                  : "");
}

}  // namespace hotwarp::report
