#include "report/analysis/trials_report.hpp"

#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/text.hpp"
#include "report/analysis/analysis_sections.hpp"
#include "report/analysis/results_report.hpp"

namespace hotwarp::report {
namespace {

using Outcome = Trial::Outcome;

std::string outcome_word(Outcome outcome) { return replace_all(to_string(outcome), "_", " "); }

std::string change_phrase(const Trial& trial) {
  if (!trial.change_pct) return "";
  const auto whole = [](double pct) { return std::abs(pct) < 0.5 ? "0" : strf("{:+.0f}", pct); };
  const std::string range =
      trial.low_pct && trial.high_pct ? strf(" ({} to {})", whole(*trial.low_pct), whole(*trial.high_pct)) : "";
  return strf("{}%{}", whole(*trial.change_pct), range);
}

// The fastest of the winners first, and those without a time last.
std::vector<const Trial*> in_order_of_merit(const Trials& trials) {
  std::vector<const Trial*> order;
  order.reserve(trials.trials.size());
  for (const Trial& trial : trials.trials) order.push_back(&trial);
  std::ranges::stable_sort(order, {}, [](const Trial* one) {
    return std::pair(one->outcome != Outcome::kFaster, one->change_pct.value_or(HUGE_VAL));
  });
  return order;
}

Facts edit_block(const Trials& trials, const Trial& best) {
  Facts block{strf("Best: {}, {} {}, {}", best.title, format_duration(*best.time_ns),
                   trials.is_per_step ? "a step" : "a run", change_phrase(best))};
  for (const Trial::Edit& edit : best.edits)
    block.add(edit.file.empty() ? "Use" : source_phrase({edit.file, edit.line}), edit.text, kVerbatim);
  if (best.one_time_ns && best.repaid_after_steps) {
    block.add("Cost", strf("{} more to start, repaid after {}", format_duration(*best.one_time_ns),
                           format_plural(static_cast<std::uint64_t>(*best.repaid_after_steps), "step")));
  }
  return block;
}

}  // namespace

std::string outcome_phrase(const Trial& trial) {
  if (!trial.reason.empty() || !trial.change_pct) return strf("{}: {}", outcome_word(trial.outcome), trial.reason);
  if (trial.outcome != Outcome::kFaster || !trial.low_pct || !trial.high_pct)
    return strf("{}, {}; {}", outcome_word(trial.outcome), change_phrase(trial), trial.results.summary);
  return strf("saves {:.0f}% ({:.0f}-{:.0f}%), measured; {}", -*trial.change_pct, -*trial.high_pct, -*trial.low_pct,
              trial.results.summary);
}

Table trials_table(const Trials& trials) {
  Table table{{{"Trial", kLeft},
               {trials.is_per_step ? "Step" : "Run"},
               {"Change", kLeft},
               {"Outcome", kLeft},
               {"Results", kLeft},
               {"Predicted"}}};
  for (const Trial* trial : in_order_of_merit(trials)) {
    table.rows.push_back({trial->title, duration(trial->time_ns), change_phrase(*trial), outcome_word(trial->outcome),
                          trial->time_ns ? replace_all(trial->results.summary, "`", "") : "",
                          trial->predicted_pct ? strf("{:+.0f}%", -*trial->predicted_pct) : ""});
  }
  if (std::ranges::none_of(trials.trials, [](const Trial& one) { return one.predicted_pct.has_value(); }))
    table.drop_last_column();
  return table;
}

Document trials_document(const Trials& trials) {
  Document document;
  document.add(Paragraph{strf("{} · {} {} {}{}", trials.gpu, display_text(duration(trials.baseline_ns)),
                              trials.is_per_step ? "a step" : "a run",
                              (trials.baseline_knobs.empty() ? "" : "with ") + trials.baseline_title(),
                              trials.runs > 0 ? " · " + format_plural(trials.runs, "timed run") : ""),
                         Tone::kStrong},
               Block::Tag::kHeadline);
  const Trial* best = trials.best();
  if (best != nullptr) {
    document.add(edit_block(trials, *best));
  } else {
    document.add(Paragraph{trials.trials.empty()
                               ? "No switch applies to this program."
                               : strf("No trial was shown to save {}% with the same results.", trials.threshold_pct)});
  }
  if (!trials.trials.empty()) document.add(trials_table(trials));

  Facts others{"Other edits"}, reasons;
  for (const Trial* trial : in_order_of_merit(trials)) {
    if (!trial->reason.empty()) reasons.add("", strf("{}: {}.", trial->title, trial->reason));
    if (trial->outcome != Outcome::kFaster || trial->edits.size() != 1 || trial->switches.empty() ||
        std::ranges::count(best->switches, trial->name) > 0)
      continue;
    const Trial::Edit& edit = trial->edits.front();
    others.add(edit.file.empty() ? "Use" : source_phrase({edit.file, edit.line}), edit.text, kVerbatim);
  }
  for (const Facts& block : {others, reasons}) {
    if (!block.facts.empty()) document.add(block);
  }
  // The winner's, or else those of the first trial that its results kept from winning.
  const auto refused = std::ranges::find(trials.trials, Outcome::kDifferentResults, &Trial::outcome);
  if (const Trial* shown = best != nullptr ? best : refused != trials.trials.end() ? &*refused : nullptr) {
    Facts results{strf("Results of {}", shown->title)};
    add_results(shown->results, Detail::kOneScreen, results);
    document.add(results);
  }
  for (const Notice& notice : trials.notices) document.add(Paragraph{"Note: " + notice.text, Tone::kWarning});
  return document;
}

}  // namespace hotwarp::report
