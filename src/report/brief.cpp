#include "report/brief.hpp"

#include <limits>
#include <map>

#include "base/text.hpp"
#include "report/analysis/analysis_sections.hpp"
#include "report/analysis/next_action.hpp"
#include "report/analysis/trials_report.hpp"
#include "report/comparison/comparison.hpp"

namespace hotwarp::report {
namespace {

// With these, only a command or a path, which must stay whole, can take the text far past its size.
constexpr std::size_t kBriefItems = 3, kBriefSentence = 240, kBriefLine = 120;

std::string unwrapped(const Document& document) {
  return render_text(document, {.width = std::numeric_limits<std::size_t>::max()});
}

// Numbered, with an arrow at the site. They come from the kernel's listing or from the capture's copy of the file.
std::string lines_around(const Analysis& analysis, const KernelStats* kernel, const SourceLocation& site) {
  constexpr std::uint32_t kAround = 5;
  std::map<std::uint32_t, std::string_view> texts;
  const auto is_near = [&](std::uint32_t line) { return line + kAround >= site.line && line <= site.line + kAround; };
  if (const auto source = analysis.code.sources.find(site.file); source != analysis.code.sources.end()) {
    std::uint32_t number = 0;
    for (const std::string_view text : split(source->second, '\n')) {
      if (is_near(++number)) texts[number] = text;
    }
  } else if (kernel != nullptr && kernel->listing) {
    for (const Listing::Line& line : kernel->listing->lines) {
      if (line.location.file == site.file && is_near(line.location.line))
        texts[line.location.line] = line.location.text;
    }
  }
  texts.try_emplace(site.line, site.text);
  std::vector<std::string> rows;
  for (const auto& [number, text] : texts) {
    if (!trim(text).empty())
      rows.push_back(strf("{}{:>4} {}", number == site.line ? ">" : " ", number,
                          elide(replace_all(text, "\t", "  "), kBriefLine)));
  }
  return join(rows, "\n");
}

std::string full_place(const SourceLocation& place) {
  return place.file.empty() ? place.function : strf("{}:{}", place.file, place.line);
}

// All that it takes to make the edit without opening a report.
void add_context(const Analysis& analysis, const Finding& finding, Facts& block) {
  const auto found = std::ranges::find(analysis.kernels, finding.kernel, &KernelStats::name);
  const KernelStats* kernel = found == analysis.kernels.end() ? nullptr : &*found;
  if (finding.source) block.add(Need::kHigh, "Code", lines_around(analysis, kernel, *finding.source), Fact::Tag::kCode);
  for (const SiteShare& site : first_of(finding.sites, kBriefItems)) {
    if (finding.source && full_place(site.location) == full_place(*finding.source)) continue;
    const std::string text = elide(site.location.text, kBriefLine);
    block.add(Need::kMiddling, kernel != nullptr ? "Launch" : "Also",
              strf("{} ({}){}{}", full_place(site.location), format_percent(site.pct), text.empty() ? "" : ": ", text),
              kVerbatim);
  }
  std::vector<std::string> others;
  for (std::size_t i = kBriefItems; i < finding.sites.size(); ++i)
    others.push_back(source_phrase(finding.sites[i].location));
  block.add(Need::kMiddling, "And", join(others, ", "), kVerbatim);
  block.add("Seen", elide(finding.summary, 2 * kBriefSentence));
  if (kernel == nullptr) return;
  if (const auto& shape = kernel->shapes.front().launch.shape) block.add(Need::kMiddling, "Shape", to_string(*shape));
  if (!kernel->accesses) return;
  AccessStudy study = *kernel->accesses;
  std::stable_partition(study.rows.begin(), study.rows.end(), [&](const AccessRow& row) {
    return finding.source && row.location && full_place(*row.location) == full_place(*finding.source);
  });
  Facts accesses;
  add_accesses(study, accesses);
  for (const Fact& fact : accesses.facts) block.add(Need::kLow, fact.label, fact.text);
}

Facts brief_finding(const Analysis& analysis, const ShownFinding& shown) {
  const Finding& finding = analysis.diagnosis.findings[shown.index];
  Facts block{shown.title};
  block.add("Cause", std::string(finding.cause.name()));
  if (finding.source) block.add("Where", full_place(*finding.source), kVerbatim);
  if (shown.index == 0) add_context(analysis, finding, block);
  block.add("Change", finding.action);
  if (finding.trial) block.add("Tried", strf("{}: {}", finding.trial->title, outcome_phrase(*finding.trial)));
  if (shown.index > 0) return block;
  block.add(Need::kMiddling, "Sketch", finding.sketch, Fact::Tag::kCode);
  block.add("Risk", finding.risks);
  block.add(Need::kLow, "Expect", finding.expect);
  if (next_action(analysis).facts.empty() || next_action(analysis).facts.front().text != finding.validation)
    block.add("Check", finding.validation, kVerbatim);
  return block;
}

void add_brief_notices(const Notices& notices, Document& document) {
  Notices warnings = notices;
  std::erase_if(warnings, [](const Notice& notice) { return notice.severity() != Severity::kWarning; });
  if (warnings.empty()) return;
  const std::string more = warnings.size() > 1 ? strf(" ({} more)", warnings.size() - 1) : "";
  document.add(Paragraph{strf("Warning: {}{}", elide(warnings.front().text, kBriefSentence), more)});
}

std::string next_after(const Comparison& comparison) {
  const Verdict verdict = comparison.worst().verdict;
  if (verdict == Verdict::kInconclusive && comparison.worst().results.outcome == Results::Outcome::kDiffer)
    return "Claim nothing. Fix the change until the results agree, or revert it.";
  if (verdict == Verdict::kImproved)
    return "Keep the change if the tests pass, and use the candidate as the new baseline.";
  if (verdict == Verdict::kRegressed) return "Revert the change, or fix what made it slower.";
  if (verdict == Verdict::kUnchanged) return "Claim no speed-up. If the change was meant as one, revert it.";
  return "Claim nothing. Fix the reason above, and measure again.";
}

}  // namespace

std::string render_brief(const Analysis& analysis) {
  const Analysis judged = as_judged(analysis);
  Document document;
  add_opening(judged, document);
  if (const SteadyState* steps = judged.judged_steps(); steps != nullptr && !steps->doubt.empty())
    document.add(Paragraph{"Unsure: " + steps->doubt});
  add_brief_notices(judged.notices, document);
  const std::size_t count = judged.diagnosis.findings.size();
  const std::vector<ShownFinding> shown = folded_findings(judged);
  for (const ShownFinding& one : first_of(shown, kBriefItems)) document.add(brief_finding(judged, one));
  if (count == 0) add_no_findings(judged, document);
  if (shown.size() > 1) {
    const std::string more = shown.size() > kBriefItems ? strf(" report.md has all {} findings.", count) : "";
    document.add(Paragraph{"These savings overlap, so do not add them up." + more});
  }
  document.add(next_action(judged));
  constexpr std::size_t kMostBytes = 4096;
  document.shorten([](const Document& one) { return unwrapped(one).size() <= kMostBytes; });
  return unwrapped(document);
}

std::string render_brief(const Comparison& comparison) {
  const RunComparison& run = comparison.worst();
  const std::size_t count = comparison.candidates.size();
  Document document(Paragraph{strf("{} against {}{}", run.label, run.baseline_label,
                                   count > 1 ? strf(", the worst of {} candidates", count) : "")});
  document.add(Paragraph{verdict_line(run)});
  Facts block;
  for (const std::string& reason : first_of(run.reasons, kBriefItems))
    block.add("Reason", elide(reason, kBriefSentence));
  block.add("Results", elide(strf("{}: {}", to_string(run.results.outcome), run.results.summary), kBriefSentence));
  for (const std::string& text : first_of(run.explanations, kBriefItems))
    block.add("Why", elide(text, 2 * kBriefSentence));
  add_predictions(run, kBriefItems, block);
  if (!block.facts.empty()) document.add(block);
  add_brief_notices(run.notices, document);
  document.add(Paragraph{"Next: " + next_after(comparison)});
  return unwrapped(document);
}

}  // namespace hotwarp::report
