// The findings, the plan and what was set aside.
#include <algorithm>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "model/kernels/kernel_name.hpp"
#include "report/analysis/analysis_sections.hpp"
#include "report/analysis/next_action.hpp"
#include "report/analysis/trials_report.hpp"
#include "result/saving.hpp"

namespace hotwarp::report {
namespace {

constexpr std::size_t kLongestQuotedLine = 180;  // Two lines of a terminal.

std::string amount_phrase(const PlainSaving& saving) {
  const std::string range = strf("{:.0f}-{:.0f}%", saving.pct.low, saving.pct.high);
  if (saving.per_step_ns) {
    return saving.holds_as_time || saving.is_untraced
               ? strf("saves about {} a step ({})", format_duration(*saving.per_step_ns), range)
               : strf("saves about {:.0f}% of a step ({})", saving.pct.value, range);
  }
  const std::string whole = format_duration(saving.whole_ns) + (saving.is_untraced ? " untraced" : "");
  if (saving.holds_as_time) return strf("saves about {} of {} ({})", format_duration(saving.ns), whole, range);
  return strf("saves about {:.0f}% ({}){}", saving.pct.value, range, saving.is_untraced ? " of " + whole : "");
}

std::string place_phrase(const Finding& finding) {
  std::vector<std::string> parts;
  if (finding.source) parts.push_back(source_phrase(*finding.source));
  if (!finding.stage.empty()) {
    parts.push_back("in " + join(finding.stage, " > "));
  } else if (finding.source && !finding.source->file.empty() && !finding.source->function.empty()) {
    parts.push_back("in " + finding.source->function);
  }
  if (finding.sites.size() == 1 && finding.sites.front().what.starts_with("in "))
    parts.push_back(finding.sites.front().what);
  return join(parts, ", ");
}

// A kernel's finding leads with a line of the kernel, and its sites are where it is launched.
void add_sites(const Finding& finding, std::size_t most, Facts& block) {
  if (finding.sites.empty()) return;
  const bool leads = finding.source && source_phrase(*finding.source) == source_phrase(finding.sites.front().location);
  if (leads && finding.sites.size() == 1) return;
  if (finding.sites.size() == 1)
    return block.add(Need::kLow, "Launched", "from " + source_phrase(finding.sites.front().location));
  std::vector<std::string> parts;
  double rest_pct = 100;
  for (const SiteShare& site : first_of(finding.sites, most)) {
    parts.push_back(strf("{} {}{}", source_phrase(site.location), format_percent(site.pct),
                         site.what.empty() ? "" : " (" + site.what + ")"));
    rest_pct -= site.pct;
  }
  if (leads && rest_pct >= 10) parts.push_back("other lines " + format_percent(rest_pct));
  block.add(Need::kMiddling, leads ? "Sites" : "Launched", join(parts, " · "));
}

Facts finding_block(const Analysis& analysis, std::size_t index, std::string title, Detail detail) {
  using enum Need;
  const Finding& finding = analysis.diagnosis.findings[index];
  Facts block{std::move(title)};
  const bool is_full = detail == Detail::kFull, is_first = index == 0;
  if (is_full && finding.cause.is_known())
    block.add("Cause", strf("`{}`", finding.cause.name()), Fact::Tag::kReasoning);
  if (is_full || is_first || !finding.sites.empty())
    block.add(is_first ? kAlways : kMiddling, "Where", place_phrase(finding));
  if (is_full || is_first) {
    if (finding.source)
      block.add(kHigh, "Line", is_full ? finding.source->text : elide(finding.source->text, kLongestQuotedLine),
                kVerbatim);
    add_sites(finding, is_full ? finding.sites.size() : 3, block);
    block.add(kHigh, "Seen", finding.summary);
  }
  block.add(is_first ? kAlways : kMiddling, "Change", finding.action);
  if (finding.trial) block.add("Tried", strf("{}: {}", finding.trial->title, outcome_phrase(*finding.trial)));
  if (is_full) block.add("Try it", finding.try_command, kVerbatim);
  if (is_full || is_first) {
    block.add(kLow, "Sketch", finding.sketch, Fact::Tag::kCode);
    block.add(kLow, "Ceiling", finding.ceiling);
  }
  if (is_full) block.add("Why", finding.why, Fact::Tag::kReasoning);
  if (is_full || is_first) block.add(kHigh, "Risk", finding.risks);
  if (!is_full) return block;
  block.add("Check", finding.validation, kVerbatim);
  block.add("Expect", finding.expect, Fact::Tag::kReasoning);
  for (const Evidence& item : finding.evidence) {
    block.add("Evidence", strf("`{}` = {}", item.name, trim(format_number(item.value) + " " + item.unit)),
              Fact::Tag::kReasoning);
  }
  return block;
}

// Savings overlap, so a change can add nothing to those before it.
std::string plan_sentence(const Analysis& analysis) {
  constexpr double kLeastShare = 0.005;  // Less would not move the percentage that is shown.
  const std::vector<PlannedChange>& plan = analysis.diagnosis.plan;
  std::vector<std::string> adding, covered;
  for (std::size_t i = 0; i < plan.size(); ++i) {
    const bool adds = i == 0 || ratio(plan[i].saving_ns, analysis.time.span_ns.value_or(0)) >= kLeastShare;
    (adds ? adding : covered).push_back(std::to_string(i + 1));
  }
  const auto listed = [](std::vector<std::string> numbers) {
    const std::string last = numbers.back();
    numbers.pop_back();
    return numbers.empty() ? " " + last : strf("s {} and {}", join(numbers, ", "), last);
  };
  return strf("After change{}, about {} of {} remains{}.{}", listed(adding),
              display_text(share_of(plan.back().remaining_ns, analysis.time.span_ns)),
              analysis.judged_steps() != nullptr ? "the step" : "the run",
              plan.back().bound == RunBound::kUnknown ? "" : ", bound by " + bound_phrase(plan.back().bound),
              covered.empty() ? "" : strf(" Nothing more is then gained by change{}.", listed(covered)));
}

void add_plan(const Analysis& analysis, Detail detail, Document& document) {
  const std::vector<PlannedChange>& plan = analysis.diagnosis.plan;
  if (plan.size() < 2) return;
  if (detail == Detail::kOneScreen) return document.add(Need::kLow, Paragraph{plan_sentence(analysis)});
  const SteadyState* steps = analysis.judged_steps();
  const auto shown_ns = [&](Nanos ns) {
    return untraced_ns(analysis.time, ratio(ns, steps != nullptr ? steps->steps : 1));
  };
  Table table{{{"Change, in order", kLeft}, {"Saves"}, {"Leaves"}, {"Then bound by", kLeft}}};
  for (const PlannedChange& step : plan) {
    table.rows.push_back({replace_all(step.title, "`", ""), duration(shown_ns(step.saving_ns)),
                          duration(shown_ns(step.remaining_ns)), bound_phrase(step.bound)});
  }
  document.begin({"Plan"});
  document.add(table);
}

void add_set_aside(const std::vector<SetAside>& items, Detail detail, Document& document) {
  if (items.empty()) return;
  constexpr std::size_t kOnOneScreen = 2;
  std::vector<std::string> phrases;
  phrases.reserve(items.size());
  for (const SetAside& item : items) {
    phrases.push_back(item.kernel.empty() ? item.reason : strf("`{}` ({})", short_name(item.kernel), item.reason));
  }
  if (detail == Detail::kOneScreen) {
    const std::string more = items.size() > kOnOneScreen ? strf("; {} more", items.size() - kOnOneScreen) : "";
    phrases.resize(std::min(items.size(), kOnOneScreen));
    return document.add(Need::kLow, Paragraph{"Set aside: " + join(phrases, "; ") + more, Tone::kFaint});
  }
  Facts block;
  for (const std::string& phrase : phrases) block.facts.push_back({"", phrase});
  document.begin({"Set aside"});
  document.add(block);
}

}  // namespace

std::string saving_phrase(const Analysis& analysis, const Finding& finding) {
  const std::optional<PlainSaving> saving = plain_saving(analysis, finding);
  if (!saving)
    return finding.cause.kind() == Cause::Kind::kMemory ? std::string(to_string(finding.basis)) : "saving unknown";
  return strf("{}, {}", amount_phrase(*saving), to_string(finding.basis));
}

void add_no_findings(const Analysis& analysis, Document& document) {
  if (has_lost_data(analysis.notices)) {
    document.add(Paragraph{"Too little of the capture is left to make a finding."});
  } else if (analysis.time.kernel_ns > 0) {
    document.add(analysis.next_command.empty() ? Paragraph{"Nothing worth fixing was found.", Tone::kGood}
                                               : Paragraph{"This capture holds too little for a finding."});
  }
}

void add_findings(const Analysis& analysis, Detail detail, Document& document) {
  constexpr std::size_t kOnOneScreen = 3;
  const std::vector<Finding>& findings = analysis.diagnosis.findings;
  const std::vector<ShownFinding> shown = folded_findings(analysis);
  for (std::size_t i = 0; i < findings.size() && detail == Detail::kFull; ++i) {
    const std::string title = strf("{}. {}: {}", i + 1, findings[i].title, saving_phrase(analysis, findings[i]));
    document.add(finding_block(analysis, i, title, detail), Block::Tag::kFinding);
  }
  for (const auto& [index, title] : first_of(shown, detail == Detail::kFull ? 0 : kOnOneScreen))
    document.add(index == 0 ? Need::kAlways : Need::kHigh, finding_block(analysis, index, title, detail),
                 Block::Tag::kFinding);
  if (findings.empty()) add_no_findings(analysis, document);
  if (analysis.trials && !analysis.trials->trials.empty()) document.add(Need::kHigh, trials_table(*analysis.trials));
  add_plan(analysis, detail, document);
  add_set_aside(analysis.diagnosis.set_aside, detail, document);
  if (detail == Detail::kFull && !analysis.next_command.empty())
    document.add(Facts{analysis.next_command_reason, {{"", analysis.next_command, kVerbatim}}});
}

}  // namespace hotwarp::report
