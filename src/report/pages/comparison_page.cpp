// The comparison Document as a page: each candidate's verdict, its waterfalls, its kernels and then the other tables.
#include <algorithm>

#include "base/format.hpp"
#include "model/kernels/kernel_name.hpp"
#include "report/charts/charts.hpp"
#include "report/comparison/change_tables.hpp"
#include "report/comparison/comparison.hpp"
#include "report/html/blocks.hpp"
#include "report/html/kernel_table.hpp"
#include "report/html/markup.hpp"
#include "report/html/page.hpp"
#include "report/pages/analysis_parts.hpp"
#include "report/pages/pages.hpp"

namespace hotwarp::report {
namespace {

constexpr std::size_t kMostKernelBytes = 2'000'000;  // For all the candidates together.

// Empty text stands for a side that does not have the kernel.
std::string before_and_after(const std::string& before, const std::string& after) {
  if (before.empty() || before == after) return after;
  return after.empty() ? before : strf("{} before, {} after", before, after);
}

std::string details_html(const KernelChange& kernel) {
  const auto launches = [](std::optional<double> count) { return count ? format_number(*count) : ""; };
  Facts facts;
  facts.add("Why", kernel.explanation);
  if (kernel.name != kernel.short_name) facts.add("Name", strf("`{}`", kernel.name));
  if (kernel.match == KernelChange::Match::kInferred) {
    facts.add("Baseline name", strf("`{}`, matched by {}", short_name(kernel.baseline_name), kernel.match_evidence));
  }
  facts.add("Launches", before_and_after(launches(kernel.launches.baseline), launches(kernel.launches.candidate)));
  facts.add("Shape", before_and_after(kernel.baseline_shape, kernel.candidate_shape));
  Table counters = change_table("Counter");
  for (const MetricChange& metric : kernel.metrics)
    counters.rows.push_back(change_row(metric.name, metric.value, metric.unit));
  std::vector<Block> blocks{Block{std::move(facts)}};
  if (!counters.rows.empty()) blocks.push_back({std::move(counters)});
  return strf(R"(<div class="whole">{}</div>)", blocks_html(blocks));
}

std::string kernels_html(const Comparison& comparison, std::size_t candidate) {
  const RunComparison& run = comparison.candidates[candidate];
  const auto extras_at = [&](std::size_t index) {
    return KernelExtras{
        run.kernels[index].name,
        details_html(run.kernels[index]),
        {},
        key_attributes(kernel_key(run.kernels[index].name), {kernel_key(run.kernels[index].baseline_name)})};
  };
  return kernel_table_html(strf("kernel-{}", candidate + 1), kernel_change_table(run), extras_at,
                           kMostKernelBytes / comparison.candidates.size());
}

// The verdict is all that comes before the first table, and every warning.
std::vector<PageSection> candidate_sections(const Comparison& comparison, std::size_t candidate,
                                            const Section& section) {
  std::vector<Block> verdict, lines, details;
  bool is_among_tables = false;
  for (const Block& block : section.blocks) {
    is_among_tables |= std::holds_alternative<Table>(block.content);
    if (block.tag == Block::Tag::kKernels) continue;  // The page has its own table of them.
    const auto* paragraph = std::get_if<Paragraph>(&block.content);
    const bool is_warning = paragraph != nullptr && paragraph->tone == Tone::kWarning;
    (block.tag == Block::Tag::kLines ? lines : is_among_tables && !is_warning ? details : verdict).push_back(block);
  }
  std::vector<PageSection> sections{
      {"", strf(R"(<div class="verdict">{}</div>{})", blocks_html(verdict),
                figures_html(waterfall_charts(comparison, candidate)))},
      {"Steps", (comparison.candidates.size() == 1 ? paired_timelines_html(comparison.candidates[candidate]) : "") +
                    blocks_html(lines)},
      {"Kernels", kernels_html(comparison, candidate)},
      {"Details", blocks_html(details)}};
  std::erase_if(sections, [](const PageSection& part) { return part.html.empty(); });
  return sections;
}

std::string one_candidate_page(const Comparison& comparison, const Section& section) {
  std::vector<PageSection> sections = candidate_sections(comparison, 0, section);
  sections.front().html.insert(0, strf(R"(<h1 class="faint">{}</h1>)", markup_text(section.heading)));
  return render_page(section.heading, sections);
}

}  // namespace

std::string render_html(const Comparison& comparison) {
  const Document document = comparison_document(comparison, Detail::kFull);
  const std::string title = strf("{} against {}", format_plural(comparison.candidates.size(), "run"),
                                 comparison.candidates.front().baseline_label);
  std::vector<PageSection> sections;
  std::size_t candidate = 0;
  for (const Section& section : document.sections()) {
    if (section.tag == Section::Tag::kCandidate && comparison.candidates.size() == 1)
      return one_candidate_page(comparison, section);
    std::string html = section.tag == Section::Tag::kOpening ? strf("<h1>{}</h1>", markup_text(title)) : "";
    if (section.tag == Section::Tag::kCandidate) {
      for (const PageSection& part : candidate_sections(comparison, candidate++, section)) html += part.html;
    } else {
      html += blocks_html(section.blocks);
    }
    sections.push_back({section.heading, std::move(html), section.short_heading});
  }
  return render_page(title, sections);
}

}  // namespace hotwarp::report
