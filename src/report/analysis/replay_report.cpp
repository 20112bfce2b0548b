#include "report/analysis/replay_report.hpp"

#include <algorithm>
#include <set>

#include "base/format.hpp"
#include "base/text.hpp"
#include "model/kernels/kernel_name.hpp"
#include "report/analysis/analysis_sections.hpp"
#include "report/analysis/trials_report.hpp"

namespace hotwarp::report {
namespace {

Paragraph variant_sentence(const ReplayedKernel& kernel, const Trial& trial) {
  const std::string name =
      strf("{}{}", short_name(kernel.name), trial.name == "edited" ? "" : strf(" ({})", trial.name));
  if (!trial.time_ns || !trial.change_pct || !trial.reason.empty())
    return {strf("{}: {}.", name, outcome_phrase(trial)), Tone::kWarning};
  const Results& results = trial.results;
  const bool is_sure = trial.outcome != Trial::Outcome::kInconclusive && trial.outcome != Trial::Outcome::kNoChange;
  const std::string times =
      strf("{} to {} ({:+.0f}%{})", format_duration(*trial.time_ns / (1 + *trial.change_pct / 100)),
           format_duration(*trial.time_ns), *trial.change_pct, is_sure ? "" : ", no clear change");
  if (results.outcome == Results::Outcome::kAgree)
    return {strf("{}: {}, with the same outputs ({}).", name, times, results.summary),
            trial.outcome == Trial::Outcome::kFaster ? Tone::kGood : Tone::kStrong};
  const bool differs = results.outcome == Results::Outcome::kDiffer;
  return {std::string(trim(strf("{}: {}, but its outputs {}: {}. {}", name, times, differs ? "differ" : "are unchecked",
                                results.summary, results.remedy))),
          differs ? Tone::kBad : Tone::kWarning};
}

void add_kernel(const ReplayedKernel& kernel, bool is_brief, Document& document) {
  if (!kernel.is_faithful)
    return document.add(
        Paragraph{strf("{} cannot be replayed: {}.", short_name(kernel.name), kernel.reason), Tone::kWarning});
  if (kernel.variants.empty()) {
    return document.add(
        Paragraph{strf("{} replays with the same outputs, in {} ({} in the program).", short_name(kernel.name),
                       display_text(duration(kernel.baseline_ns)), display_text(duration(kernel.program_ns)))});
  }
  const bool has_table = kernel.variants.size() > 2 && !is_brief;
  if (kernel.best() != nullptr) document.add(variant_sentence(kernel, *kernel.best()));
  if (has_table) {
    Table table = trials_table({.trials = kernel.variants});
    table.columns[0].heading = short_name(kernel.name), table.columns[1].heading = "Launch";
    document.add(table);
  }
  for (const Trial& trial : kernel.variants) {
    if (&trial != kernel.best() && (!has_table || !trial.reason.empty())) document.add(variant_sentence(kernel, trial));
  }
}

void add_diagnosis(const std::string& name, const KernelDiagnosis& diagnosis, Document& document) {
  for (const std::string& error : diagnosis.memory_errors.value_or(std::vector<std::string>()))
    document.add(Paragraph{"compute-sanitizer: " + error, Tone::kBad});
  if (!diagnosis.bound.empty())
    document.add(Paragraph{strf("{} is {}{}-bound: {}.", name, diagnosis.variant.empty() ? "" : "now ", diagnosis.bound,
                                diagnosis.bound_reason)});
  if (!diagnosis.set_aside.empty())
    document.add(Paragraph{strf("Nothing more is worth changing: {}.", diagnosis.set_aside)});
  for (const KernelDiagnosis::Fault& one : diagnosis.findings) {
    Facts block{one.saving_pct ? strf("{}: saves about {:.0f}% of its time", one.title, *one.saving_pct) : one.title};
    if (!one.file.empty()) block.add("Where", source_phrase({one.file, one.line}));
    block.add("Seen", one.summary);
    block.add("Change", one.action);
    document.add(block);
  }
}

}  // namespace

Document replay_document(const Replay& replay, bool is_brief) {
  Document document;
  for (const ReplayedKernel& kernel : replay.kernels) add_kernel(kernel, is_brief, document);
  if (replay.step_ns && replay.predicted_step_ns) {
    std::set<std::string> best;
    for (const ReplayedKernel& kernel : replay.kernels) {
      if (kernel.best() != nullptr) best.insert(kernel.best()->name);
    }
    document.add(Paragraph{strf("{} should go from {} to {} ({:+.0f}%){}.", replay.is_per_step ? "A step" : "The run",
                                format_duration(*replay.step_ns), format_duration(*replay.predicted_step_ns),
                                100 * (*replay.predicted_step_ns / *replay.step_ns - 1),
                                best.size() > 1 ? ", if each kernel gets its own fastest variant" : ""),
                           Tone::kStrong});
  }
  for (const ReplayedKernel& kernel : replay.kernels) {
    if (kernel.diagnosis) add_diagnosis(short_name(kernel.name), *kernel.diagnosis, document);
  }
  const auto is_unedited = [](const ReplayedKernel& one) { return one.variants.empty() && !one.diagnosis; };
  if (std::ranges::all_of(replay.kernels, is_unedited) &&
      std::ranges::all_of(replay.kernels, &ReplayedKernel::is_faithful) && replay.notices.empty())
    document.add(Paragraph{"No recorded kernel's source has changed. Edit one, or give --with, --block or --set."});
  for (const Notice& notice : replay.notices) document.add(Paragraph{"Note: " + notice.text, Tone::kWarning});
  return document;
}

}  // namespace hotwarp::report
