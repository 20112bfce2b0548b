#include "pipeline/locate_kernels.hpp"

#include <algorithm>
#include <set>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "pipeline/source_finder.hpp"

namespace hotwarp::pipeline {
namespace {

// The stems of the words in a name, in any case style: "SolveLinear" and "linear_solver" share both.
std::set<std::string> stems_of(std::string_view text) {
  constexpr std::size_t kShortest = 3, kStem = 5;
  static const Pattern kHump("([a-z])([A-Z])|([A-Z])([A-Z][a-z])"), kNotLetters("[^a-z]+");
  static const Pattern kSaysNothing(
      "^(kernel|lambda|void|int|float|double|const|src|cuda|gpu|and|the|for|impl|operator)$");
  const std::string words = kNotLetters.replace_all(to_lower(kHump.replace_all(text, R"(\1\3 \2\4)")), " ");
  std::set<std::string> stems;
  for (const std::string_view word : split(words, ' ')) {
    if (word.size() >= kShortest && !kSaysNothing.found_in(word)) stems.emplace(word.substr(0, kStem));
  }
  return stems;
}

// The stage whose name is best covered by the kernel's name and by the folder and file of its source, if one leads.
void guess_stage(const std::vector<StageStats>& stages, KernelStats& kernel) {
  constexpr double kWordOfPath = 0.75;  // It says a little less than a word of the kernel's own name.
  constexpr double kHalfOfAName = 0.25;
  std::set<std::string> place;
  if (kernel.source_hint) {
    const std::string& file = kernel.source_hint->file;
    const std::size_t name = file.rfind('/');
    place = stems_of(
        std::string_view(file).substr(name == std::string::npos || name == 0 ? 0 : file.rfind('/', name - 1) + 1));
  }
  const std::set<std::string> own = stems_of(kernel.name);
  double best = 0;
  std::string best_name;
  for (const StageStats& stage : stages) {
    const std::set<std::string> stems = stems_of(stage.name());
    double shared = 0;
    for (const std::string& stem : stems) shared += own.contains(stem) ? 1 : place.contains(stem) ? kWordOfPath : 0;
    const double score = shared * ratio(shared, stems.size());
    if (score == best && stage.name() != best_name) kernel.stage.clear();
    if (score <= best || score < kHalfOfAName) continue;
    best = score;
    best_name = stage.name();
    kernel.stage = stage.path_names;
  }
  kernel.stage_is_guessed = !kernel.stage.empty();
}

void add_hints(KernelStats& kernel) {
  constexpr double kWorthAHint = 0.02;
  if (!kernel.library.empty()) return;
  for (const Flaw& flaw : kernel.flaws) {
    if (flaw.saving.value < kWorthAHint) continue;
    kernel.optimization_hints.push_back(
        strf("It {} (about {} of its time). {}", flaw.title, format_percent(100 * flaw.saving.value), flaw.action));
  }
}

}  // namespace

void locate_kernels(const std::string& source_folder, Analysis& analysis) {
  const auto finder = source_folder.empty() ? std::nullopt : std::optional(SourceFinder(source_folder));
  const auto locate = [&](KernelStats& kernel) {
    if (finder && kernel.library.empty()) kernel.source_hint = finder->find_kernel(kernel.name);
    if (!kernel.source_hint && !kernel.hot_lines.empty() &&
        !is_generated_source(kernel.hot_lines.front().location.file))
      kernel.source_hint = kernel.hot_lines.front().location;
    if (analysis.timers && kernel.stage.empty()) guess_stage(analysis.stages, kernel);
    add_hints(kernel);
  };
  if (analysis.steady_state)
    std::for_each(analysis.steady_state->tables.kernels.begin(), analysis.steady_state->tables.kernels.end(), locate);
  for (KernelStats& kernel : analysis.kernels) {
    locate(kernel);
    for (Finding& finding : analysis.diagnosis.findings) {
      if (finding.kernel != kernel.name) continue;
      if (!finding.source) finding.source = kernel.source_hint;
      if (finder && finding.source) finder->add_text(*finding.source);
      if (!kernel.stage_is_guessed) continue;
      finding.stage = kernel.stage;
      finding.summary += "; its stage is a guess from its name";
    }
  }
  for (Finding& finding : analysis.diagnosis.findings) {
    for (SiteShare& site : finding.sites) {
      if (finder) finder->add_text(site.location);
    }
    // Inductor writes its files anew, so the line to change is the one that launches the kernel.
    if (finding.source && is_generated_source(finding.source->file)) finding.source.reset();
    if (!finding.source && !finding.sites.empty()) finding.source = finding.sites.front().location;
  }
}

}  // namespace hotwarp::pipeline
