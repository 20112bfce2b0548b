#include "report/brief.hpp"

#include <limits>

#include "base/text.hpp"
#include "report/analysis/analysis_sections.hpp"
#include "report/analysis/trials_report.hpp"
#include "report/comparison/comparison.hpp"

namespace hotwarp::report {
namespace {

// With these, only a command or a path, which must stay whole, can take the text far past its size.
constexpr std::size_t kBriefItems = 3, kBriefSentence = 240, kBriefLine = 120;

std::string unwrapped(const Document& document) {
  return render_text(document, {.width = std::numeric_limits<std::size_t>::max()});
}

Facts brief_finding(const Analysis& analysis, std::size_t index) {
  const Finding& finding = analysis.diagnosis.findings[index];
  Facts block{strf("{}. {}: {}", index + 1, finding.title, saving_phrase(analysis, finding))};
  block.add("Cause", std::string(finding.cause.name()));
  if (const auto& source = finding.source)
    block.add("Where", source->file.empty() ? source->function : strf("{}:{}", source->file, source->line), kVerbatim);
  if (index == 0) {
    if (finding.source) block.add("Line", elide(finding.source->text, kBriefLine), kVerbatim);
    block.add("Seen", elide(finding.summary, kBriefSentence));
  }
  block.add("Change", finding.action);
  if (finding.trial) block.add("Tried", strf("{}: {}", finding.trial->title, outcome_phrase(*finding.trial)));
  if (index == 0) block.add("Risk", finding.risks);
  return block;
}

void add_brief_notices(const Notices& notices, Document& document) {
  Notices warnings = notices;
  std::erase_if(warnings, [](const Notice& notice) { return notice.severity() != Severity::kWarning; });
  if (warnings.empty()) return;
  const std::string more = warnings.size() > 1 ? strf(" ({} more)", warnings.size() - 1) : "";
  document.add(Paragraph{strf("Warning: {}{}", elide(warnings.front().text, kBriefSentence), more)});
}

// Evidence comes before an edit: a missing capture first, and then a trial.
Facts next_after(const Analysis& analysis) {
  const auto run = [](const std::string& what, const std::string& command) {
    return Facts{"Next: " + what, {{"", command, kVerbatim}}};
  };
  const std::vector<Finding>& findings = analysis.diagnosis.findings;
  if (analysis.sanitizer && !analysis.sanitizer->clean) return {"Next: Fix what compute-sanitizer reports."};
  if (has_lost_data(analysis.notices)) return {"Next: Capture the run again, as the notice above says."};
  const bool is_settled = !findings.empty() && findings.front().basis != Basis::kHypothesis;
  if (!is_settled && !analysis.next_command.empty()) return run(analysis.next_command_reason, analysis.next_command);
  if (findings.empty()) return {"Next: Stop. There is no change to make."};
  const Finding& first = findings.front();
  if (first.trial && first.trial->outcome != Trial::Outcome::kFaster)
    return {"Next: Do not make change 1, since its trial showed no gain with the same results."};
  if (!first.trial && !first.try_command.empty())
    return run("Measure change 1 before editing. This takes many runs:", first.try_command);
  return run("Make change 1 alone, rebuild, run the tests, and then:", first.validation);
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
  add_brief_notices(judged.notices, document);
  const std::size_t count = judged.diagnosis.findings.size();
  for (std::size_t i = 0; i < std::min(count, kBriefItems); ++i) document.add(brief_finding(judged, i));
  if (count == 0) add_no_findings(judged, document);
  if (count > 1) document.add(Paragraph{strf("The savings of the {} findings overlap, so do not add them up.", count)});
  document.add(next_after(judged));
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
