// The parts of the analysis page that are more than the Document's blocks.
#pragma once

#include <string>

#include "report/charts/charts.hpp"
#include "report/document/document.hpp"
#include "result/analysis.hpp"
#include "result/comparison.hpp"

namespace hotwarp::report {

// The headline, and a card for each finding.
std::string answer_html(const Analysis& analysis, const Section& opening);

// The tree of loops, and the timeline that it leads into. Empty without a timeline.
std::string timeline_html(const Analysis& analysis, RunCharts& charts);

// A typical step of each run, one above the other and on one scale. Empty unless both have a timeline.
std::string paired_timelines_html(const RunComparison& run);

// The flame graphs, and the user's source with its times in the margin.
std::string flames_html(const Analysis& analysis);
std::string sources_html(const Analysis& analysis);

// A kernel's source with stalls and traffic in the margin, and its instructions. Empty without counters by line.
std::string listing_html(const KernelStats& kernel);

std::string kernels_html(const Analysis& analysis, Palette& colours);

}  // namespace hotwarp::report
