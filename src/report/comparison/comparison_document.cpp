#include <algorithm>
#include <array>
#include <cmath>

#include "base/format.hpp"
#include "base/text.hpp"
#include "model/kernels/kernel_name.hpp"
#include "report/analysis/analysis_sections.hpp"
#include "report/analysis/results_report.hpp"
#include "report/comparison/change_tables.hpp"
#include "report/comparison/comparison.hpp"

namespace hotwarp::report {
namespace {

using State = ParityFact::State;

// The default fits a screen or a pull-request comment.
std::size_t most_rows(Detail detail) { return detail == Detail::kFull ? ~std::size_t{0} : 5; }

Tone tone_of(Verdict verdict) {
  if (verdict == Verdict::kImproved) return Tone::kGood;
  return verdict == Verdict::kRegressed ? Tone::kBad : Tone::kStrong;
}

std::string verdict_word(Verdict verdict) {
  return std::array{"Improved", "Unchanged", "Inconclusive", "Not comparable", "Regressed"}.at(
      static_cast<std::size_t>(verdict));
}

void add_table(Table table, Detail detail, Document& document, Block::Tag tag = Block::Tag::kPlain) {
  if (table.rows.empty()) return;
  if (const std::size_t most = most_rows(detail); table.rows.size() - 1 > most) {
    Row rest(table.columns.size());
    rest.front() = strf("({} more: --detail)", table.rows.size() - most);
    table.rows.resize(most);
    table.keys.resize(std::min(table.keys.size(), most));
    table.rows.push_back(std::move(rest));
  }
  document.add(std::move(table), tag);
}

std::string figure_text(const Judgement& figure) {
  const std::optional<Bounds>& bounds = figure.interval_pct;
  std::string text = strf("{} {} to {}", figure.name, format_value(figure.value.baseline, figure.unit),
                          format_value(figure.value.candidate, figure.unit));
  if (figure.value.baseline == 0.0) return text;  // It has no percentage.
  return strf("{} ({}{})", text, display_text(relative_change(figure.value)),
              bounds ? strf("; 95% interval {} to {}", format_change(bounds->low), format_change(bounds->high)) : "");
}

std::string method_text(const RunComparison& run, const Judgement& figure, double threshold_pct) {
  std::string text = strf("Threshold {}%. ", format_number(threshold_pct));
  if (figure.subject == Judgement::Subject::kCount) {
    text = "Counts have no noise, so any rise fails.";
  } else if (figure.value.baseline == 0.0) {
    text += "No interval can be given for a change from zero.";
  } else if (!figure.interval_pct) {
    text += "Each side was measured once, so the noise is unknown.";
  } else if (figure.interval_is_of_steps) {
    text += "The interval covers the variation between steps, but not between processes.";
  } else if (run.is_interleaved) {
    text += strf("{} of fresh processes, interleaved.", format_plural(figure.baseline_samples, "pair"));
  } else {
    text += strf("{} and {} processes, not interleaved, so a machine that drifted would look like a change.",
                 figure.baseline_samples, figure.candidate_samples);
  }
  if (figure.interval_pct && !figure.interval_is_of_steps && !run.stages.empty())
    text += " The table of stages is from one process per side.";
  if (run.is_controlled == true) text += " No file changed during the measurement.";
  if (run.basis == TimeBasis::kKernelSum) text += " Only kernel time is compared, not the whole program's.";
  if (run.per_step) {
    text += strf(" Figures are per {}{} ({} in the baseline, {} in the candidate).",
                 run.per_step->are_steady ? "steady " : "", run.per_step->name, format_number(run.per_step->baseline),
                 format_number(run.per_step->candidate));
  }
  return text;
}

// On one screen, an unknown fact is named only if a difference in it would have changed the verdict.
void add_parity(const RunComparison& run, Detail detail, Document& document) {
  Table table{{{"Setup", kLeft}, {"Baseline", kLeft}, {"Candidate", kLeft}}};
  std::vector<std::string> unknown;
  for (const ParityFact& fact : run.parity) {
    const bool is_full = detail == Detail::kFull;
    if (fact.state == State::kUnknown && (is_full || fact.effect != ParityFact::Effect::kReported))
      unknown.push_back(fact.label());
    if (fact.state != State::kDiffers && (!is_full || (fact.baseline + fact.candidate).empty())) continue;

    const auto cell = [&](const std::string& text) {
      return text.empty() ? "unknown" : elide(text, fact.is_hash ? 13 : 200);
    };
    table.rows.push_back({fact.label(), cell(fact.baseline), cell(fact.candidate)});
  }
  add_table(std::move(table), Detail::kFull, document);
  if (!unknown.empty())
    document.add(Paragraph{strf("Not recorded, so assumed to be the same: {}.", join(unknown, ", ")), Tone::kFaint});
}

// On one screen, only where their number changed, since the step's time then hides what each of them costs.
void add_loops(const RunComparison& run, Detail detail, Facts& facts) {
  for (const auto& [name, source, count, time] : run.loops) {
    if (!count.delta() || (std::abs(count.delta_pct().value_or(0)) < 1 && detail != Detail::kFull)) continue;
    facts.add("Loop", strf("{} went from {} iterations to {} ({}), and each from {} to {} ({}).",
                           name.empty() ? "An inner loop" : strf("`{}`", name), format_value(count.baseline, ""),
                           format_value(count.candidate, ""), format_change(count.delta_pct().value_or(0)),
                           format_value(time.baseline, "ns"), format_value(time.candidate, "ns"),
                           format_change(time.delta_pct().value_or(0))));
  }
}

// On one screen, only if the change is longer than a step, and larger than set-up usually varies between processes.
void add_one_time(const RunComparison& run, Detail detail, Facts& facts) {
  constexpr double kUsualSpreadPct = 25;
  if (!run.one_time || !run.end_to_end) return;
  const auto& [time, repaid_after] = *run.one_time;
  const bool is_noticeable =
      time.size() > run.end_to_end->value.baseline && std::abs(time.delta_pct().value_or(100)) > kUsualSpreadPct;
  if (!is_noticeable && detail != Detail::kFull) return;
  facts.add("Warm-up", strf("With one-off events, it went from {} to {}{}.", format_value(time.baseline, "ns"),
                            format_value(time.candidate, "ns"),
                            repaid_after ? ", which is repaid after " +
                                               format_plural(static_cast<std::uint64_t>(*repaid_after), "step")
                                         : ""));
}

void add_explanation(const RunComparison& run, Detail detail, const std::string& title, Document& document) {
  Facts facts{title};
  for (const Judgement& gate : run.gates) {
    facts.add("Gate", strf("{}: {}", to_string(gate.verdict), figure_text(gate)));
  }
  // Bare profiles never hold results, which need not be said each time.
  if (detail == Detail::kFull || !run.results.remedy.empty() || run.results.outcome != Results::Outcome::kUnchecked)
    add_results(run.results, detail, facts);
  add_loops(run, detail, facts);
  add_one_time(run, detail, facts);
  for (const std::string& text : run.explanations) facts.facts.push_back({"Why", text});
  add_predictions(run, most_rows(detail), facts);
  if (!facts.facts.empty() || !title.empty()) document.add(std::move(facts));
}

void add_kernels(const RunComparison& run, Detail detail, Document& document) {
  Table table = kernel_change_table(run);
  if (std::none_of(run.kernels.begin(), run.kernels.end(), [](const KernelChange& kernel) { return kernel.cause; }))
    table.drop_last_column();
  add_table(std::move(table), detail, document, Block::Tag::kKernels);
  Facts inferred;
  for (std::size_t index = 0; index < run.kernels.size() && index <= most_rows(detail); ++index) {
    const KernelChange& kernel = run.kernels[index];
    if (kernel.match != KernelChange::Match::kInferred) continue;
    inferred.add("Inferred", strf("`{}` was `{}`, judging by {}.", kernel.short_name, short_name(kernel.baseline_name),
                                  kernel.match_evidence));
  }
  if (!inferred.facts.empty()) document.add(std::move(inferred));
}

void add_stages_and_metrics(const RunComparison& run, Detail detail, Document& document) {
  Table printed = change_table("Printed"), stages = change_table("Stage");
  for (const MetricChange& metric : run.metrics)
    printed.rows.push_back(change_row(metric.name, metric.value, metric.unit));
  for (const StageChange& stage : run.stages) {
    stages.rows.push_back(change_row(Trail{stage.path_names}, stage.time_ns, "ns"));
  }
  add_table(std::move(printed), detail, document);
  Table lines = change_table("Line");
  for (const LineChange& line : run.lines) {
    const SourceLocation& place = line.location;
    const std::string& text = place.text.empty() && !place.file.empty() ? place.function : place.text;
    lines.rows.push_back(change_row(strf("{}  {}", source_phrase(place), elide(text, 40)), line.time_ns, "ns"));
    lines.keys.push_back(line_key(place));
  }
  // Without ranges, the stages are only those lines' functions.
  const auto is_marked = [](const StageChange& stage) { return stage.calls.baseline || stage.calls.candidate; };
  if (detail == Detail::kFull || run.lines.empty() || std::ranges::any_of(run.stages, is_marked))
    add_table(std::move(stages), detail, document);
  add_table(std::move(lines), detail, document, Block::Tag::kLines);
}

void add_details(const RunComparison& run, Document& document) {
  for (const auto& [subject, totals] : {std::pair{"Operator", &run.operators},
                                        {"Total", &run.totals},
                                        {"Transfer", &run.transfers},
                                        {"CUDA call", &run.api_calls}}) {
    Table table = change_table(subject);
    for (const TotalChange& total : *totals) table.rows.push_back(change_row(total.name, total.time_ns, "ns"));
    add_table(std::move(table), Detail::kFull, document);
  }
  for (const KernelChange& kernel : run.kernels) {
    if (kernel.explanation.empty()) continue;
    document.add(Facts{strf("`{}`", kernel.short_name), {{"Why", kernel.explanation}}}, Block::Tag::kKernels);
    Table table = change_table("Metric");
    for (const MetricChange& metric : kernel.metrics) {
      if (metric.value.size() > 0) table.rows.push_back(change_row(metric.name, metric.value, metric.unit));
    }
    add_table(std::move(table), Detail::kFull, document, Block::Tag::kKernels);
  }
}

void add_verdict(const RunComparison& run, double threshold_pct, Document& document) {
  const std::string heading = strf("{} against {}", run.label, run.baseline_label);
  const std::string up_to_first_file(split(heading, ',').front());  // Commas join the files of one run.
  document.begin({heading, Section::Tag::kCandidate, up_to_first_file});
  document.add(Paragraph{verdict_line(run), tone_of(run.verdict)});
  if (!run.reasons.empty()) document.add(Paragraph{join(run.reasons, " "), Tone::kWarning});
  if (!run.end_to_end) {
    document.add(Paragraph{"Measure both in the same way, or see the numbers anyway with `--force`."});
  } else if (run.verdict == Verdict::kNotComparable) {
    document.add(Paragraph{"Warning: these numbers were forced, and say nothing about the code.", Tone::kWarning});
  } else {
    const Judgement& figure = run.gates.empty() ? *run.end_to_end : run.gates.front();
    document.add(Paragraph{method_text(run, figure, threshold_pct), Tone::kFaint});
  }
}

void add_run(const RunComparison& run, double threshold_pct, Detail detail, Document& document) {
  add_verdict(run, threshold_pct, document);
  add_explanation(run, detail, "", document);
  add_kernels(run, detail, document);
  add_stages_and_metrics(run, detail, document);
  add_parity(run, detail, document);
  for (std::size_t index = 0; index < std::min(run.notices.size(), most_rows(detail)); ++index) {
    document.add(Paragraph{run.notices[index].text, Tone::kWarning});
  }
  if (detail == Detail::kFull) add_details(run, document);
}

Change kernel_total(const RunComparison& run) {
  return run.basis == TimeBasis::kKernelSum ? Change{} : run.total_ns(TotalChange::Part::kKernels);
}

Table overview(const Comparison& comparison) {
  const RunComparison& first = comparison.candidates.front();
  const auto time_of = [](const RunComparison& run) { return run.end_to_end ? run.end_to_end->value : Change{}; };
  Table table{
      {{"Run", kLeft}, {"Verdict", kLeft}, {strf("Whole: {}", describe(first.basis))}, {"Change"}, {"Kernels"}}};
  table.rows.push_back({first.baseline_label, "baseline", duration(time_of(first).baseline), "",
                        duration(kernel_total(first).baseline)});
  for (const RunComparison& run : comparison.candidates) {
    table.rows.push_back(
        {run.label, to_lower(verdict_word(run.verdict)),
         Quantity{time_of(run).candidate, "ns", run.per_step ? Quantity::Note::kPerStep : Quantity::Note::kNone},
         relative_change(time_of(run)), duration(kernel_total(run).candidate)});
  }
  if (!kernel_total(first).baseline) table.drop_last_column();
  return table;
}

}  // namespace

std::string verdict_line(const RunComparison& run) {
  std::string word = verdict_word(run.verdict);
  if (!run.end_to_end) return word;
  if (run.gates.empty()) return strf("{}: {}", word, figure_text(*run.end_to_end));
  const auto gate =
      std::max_element(run.gates.begin(), run.gates.end(), [](auto& a, auto& b) { return a.verdict < b.verdict; });
  if (gate->subject == Judgement::Subject::kRun) return strf("{}: {}", word, figure_text(*gate));
  return strf("{}: {}, and {}", word, figure_text(*gate), figure_text(*run.end_to_end));
}

// A gain is set beside a prediction only if that finding is gone, since otherwise it came from something else.
void add_predictions(const RunComparison& run, std::size_t most, Facts& facts) {
  std::vector<std::string> open;
  for (std::size_t index = 0; index < std::min(run.predictions.size(), most); ++index) {
    const Prediction& prediction = run.predictions[index];
    const Estimate& saving = prediction.predicted_ns;
    const std::string promise =
        strf("{} ({} to {}) from fixing `{}`{}", format_duration(saving.value), format_duration(saving.low),
             format_duration(saving.high), to_string(prediction.cause),
             prediction.kernel.empty() ? "" : strf(" in `{}`", short_name(prediction.kernel)));
    if (prediction.is_resolved) {
      facts.add("Predicted", strf("{}; measured {}{}.", promise, format_value(prediction.gained_ns, "ns"),
                                  prediction.is_by_kernel ? " in that kernel" : ""));
    } else if (prediction.has_shrunk) {
      facts.add("Predicted", promise + "; partly fixed.");
    } else if (run.verdict != Verdict::kRegressed) {
      open.push_back(promise);
    }
  }
  if (!open.empty()) facts.add("Still open", join(open, "; ") + ".");
}

Document comparison_document(const Comparison& comparison, Detail detail) {
  Document document;
  if (comparison.candidates.size() > 1) document.add(overview(comparison));
  for (const RunComparison& run : comparison.progression) {
    RunComparison with_reasons = run;
    with_reasons.explanations.insert(with_reasons.explanations.end(), run.reasons.begin(), run.reasons.end());
    add_explanation(with_reasons, detail, strf("To {}. {}", run.label, verdict_line(run)), document);
  }
  if (detail == Detail::kFull) {
    for (const RunComparison& run : comparison.candidates) add_run(run, comparison.threshold_pct, detail, document);
  } else if (comparison.progression.empty()) {
    add_run(comparison.worst(), comparison.threshold_pct, detail, document);
  } else if (const RunComparison& last = comparison.candidates.back(); last.end_to_end) {
    document.add(Paragraph{method_text(last, *last.end_to_end, comparison.threshold_pct), Tone::kFaint});
  }
  if (detail != Detail::kFull && comparison.candidates.size() > 1) {
    document.add(Paragraph{"`--detail` compares every run with the baseline.", Tone::kFaint});
  }
  return document;
}

}  // namespace hotwarp::report
