// The analysis Document as a page, with charts and live tables set into its sections.
#include "report/analysis/analysis_report.hpp"
#include "report/html/blocks.hpp"
#include "report/html/page.hpp"
#include "report/pages/analysis_parts.hpp"
#include "report/pages/pages.hpp"

namespace hotwarp::report {
namespace {

constexpr const char* kNoRoofline =
    R"(<p class="faint">There is no roofline, since no kernel has counts of fp32 or fp64 operations. )"
    "<code>hotwarp profile</code> and <code>ncu --set full</code> collect them.</p>";

std::string page_title(const Analysis& analysis) {
  const std::vector<std::string>& program = analysis.environment.program;
  const std::string path = !program.empty()          ? program.front()
                           : analysis.inputs.empty() ? ""
                                                     : analysis.inputs.front().path;
  return path.substr(path.find_last_of('/') + 1);
}

std::string section_html(const Analysis& analysis, const Section& section, RunCharts& charts) {
  switch (section.tag) {
    case Section::Tag::kOpening:
      return answer_html(analysis, section);
    case Section::Tag::kTime:
      return timeline_html(analysis, charts) + figures_html(charts.steps) + blocks_html(section.blocks);
    case Section::Tag::kLines:
      return flames_html(analysis) + sources_html(analysis) + blocks_html(section.blocks);
    case Section::Tag::kMemory:
      return figures_html(charts.memory) + blocks_html(section.blocks);
    case Section::Tag::kStages:
      return figures_html(charts.stages) + blocks_html(section.blocks);
    case Section::Tag::kKernels:
      return kernels_html(analysis, charts.kernel_colours) +
             (charts.kernels.empty() ? kNoRoofline : figures_html(charts.kernels));
    default:
      return blocks_html(section.blocks);
  }
}

}  // namespace

std::string render_html(const Analysis& whole) {
  const Analysis analysis = as_judged(whole);
  const Document document = analysis_document(analysis, Detail::kFull);
  RunCharts charts(analysis);
  std::vector<PageSection> sections;
  for (const Section& section : document.sections()) {
    std::string html = section_html(analysis, section, charts);
    if (section.tag == Section::Tag::kNotices) {
      sections.front().html += html;  // Nobody scrolls to the foot of a page, so here they follow the answer.
    } else {
      sections.push_back({section.heading, std::move(html), section.short_heading});
    }
  }
  return render_page(page_title(analysis), sections);
}

}  // namespace hotwarp::report
