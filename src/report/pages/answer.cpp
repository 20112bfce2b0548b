#include <algorithm>

#include "base/format.hpp"
#include "report/analysis/analysis_sections.hpp"
#include "report/html/blocks.hpp"
#include "report/html/markup.hpp"
#include "report/pages/analysis_parts.hpp"

namespace hotwarp::report {
namespace {

constexpr std::size_t kMostAnswerBytes = 300'000;  // About a hundred cards, which is more than anyone reads.

std::string kernel_link(const Analysis& analysis, const std::string& name) {
  const auto& kernels = analysis.kernels;
  const auto found = std::find_if(kernels.begin(), kernels.end(), [&](auto& kernel) { return kernel.name == name; });
  if (found == kernels.end()) return {};
  return strf(R"(<p><a href="#kernel-{}">Details of this kernel</a></p>)", found - kernels.begin());
}

std::string finding_attributes(const Finding& finding, std::size_t index) {
  std::vector<std::string> related;
  if (!finding.kernel.empty()) related.push_back(kernel_key(finding.kernel));
  if (finding.source) related.push_back(line_key(*finding.source));
  for (const SiteShare& site : finding.sites) related.push_back(line_key(site.location));
  return key_attributes(strf("finding:{}", index), related);
}

std::string card_html(const Analysis& analysis, std::size_t index, Facts block) {
  const Finding& finding = analysis.diagnosis.findings[index];
  const auto folded = std::stable_partition(block.facts.begin(), block.facts.end(),
                                            [](const Fact& fact) { return fact.tag != Fact::Tag::kReasoning; });
  const std::string evidence = facts_html({folded, block.facts.end()}) + kernel_link(analysis, finding.kernel);
  return strf(
      R"(<article class="finding {}"{}><button type="button" class="rank" title="Select in every view">{}</button>)"
      R"(<h2>{}</h2><p class="saving">{}{}</p>{}{}</article>)",
      to_string(finding.basis), finding_attributes(finding, index), index + 1, markup_prose(finding.title),
      markup_prose(saving_phrase(analysis, finding)), finding.saving_pct ? meter_html(*finding.saving_pct) : "",
      facts_html({block.facts.begin(), folded}),
      evidence.empty() ? "" : strf("<details><summary>Reasoning and evidence</summary>{}</details>", evidence));
}

}  // namespace

std::string answer_html(const Analysis& analysis, const Section& opening) {
  const std::vector<Finding>& findings = analysis.diagnosis.findings;
  std::string html;
  std::size_t cards = 0;
  for (const Block& block : opening.blocks) {
    if (html.size() > kMostAnswerBytes)
      return html + left_out_html(format_plural(findings.size() - cards, "smaller finding"));
    if (block.tag == Block::Tag::kHeadline) {
      html += strf("<h1>{}</h1>", markup_prose(std::get<Paragraph>(block.content).text));
    } else if (block.tag == Block::Tag::kFinding) {
      html += card_html(analysis, cards++, std::get<Facts>(block.content));
    } else {
      html += blocks_html({&block, 1});
    }
  }
  return html;
}

}  // namespace hotwarp::report
