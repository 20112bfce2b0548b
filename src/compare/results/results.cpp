#include "compare/results/results.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"
#include "compare/results/files.hpp"
#include "compare/results/tensors.hpp"
#include "model/kernels/gpu_facts.hpp"

namespace hotwarp::compare {
namespace {

// "--size=8" gives "--size" and "8".
std::set<std::string> words_of(const Outputs& side) {
  std::set<std::string> words;
  for (const std::string& word : side.runs.front().words) {
    for (const std::string_view part : split(word, '=')) words.emplace(part);
  }
  return words;
}

// A grid alone, or the block of a launch with only one, may as well be the size of the problem.
bool has_other_blocks(const Outputs& baseline, const Outputs& candidate) {
  return std::ranges::any_of(candidate.shapes, [&](const KernelShape& after) {
    const auto is_it = [&](const KernelShape& before) {
      return before.kernel == after.kernel && before.shape.grid.volume() > 1;
    };
    const auto is_alike = [&](const KernelShape& before) {
      return is_it(before) && before.shape.block == after.shape.block;
    };
    return std::ranges::any_of(baseline.shapes, is_it) && std::ranges::none_of(baseline.shapes, is_alike);
  });
}

std::set<std::string> sizes_in_shapes(const Outputs& side) {
  std::set<std::string> sizes;
  for (const KernelShape& one : side.shapes) {
    for (const Dim3 dim : {one.shape.grid, one.shape.block}) {
      for (const double size : {1.0 * dim.x, 1.0 * dim.y, 1.0 * dim.z, dim.volume()})
        sizes.insert(strf("{:.0f}", size));
    }
  }
  sizes.erase("1");
  return sizes;
}

// Runs that printed the same add nothing to the first of them, but that the baseline repeats itself.
std::vector<Text> printed_by(const Outputs& side, std::size_t most_alike) {
  std::vector<Text> texts;
  for (const RunOutputs& run : side.runs) {
    const auto is_alike = [&](const Text& one) {
      return one.content == run.printed && one.is_whole == run.ending.has_value();
    };
    if (std::cmp_less(std::ranges::count_if(texts, is_alike), most_alike))
      texts.push_back({run.printed, run.ending.has_value(), run.early_lines});
  }
  return texts;
}

const RunOutputs* whole_run(const Outputs& side) {
  const auto found = std::ranges::find_if(side.runs, [](const RunOutputs& run) { return run.ending.has_value(); });
  return found == side.runs.end() ? nullptr : &*found;
}

void judge_endings(const Outputs& baseline, const Outputs& candidate, Ledger& ledger) {
  const RunOutputs* before = whole_run(baseline);
  for (const RunOutputs& run : candidate.runs) {
    if (before == nullptr || !run.ending) continue;
    if (run.ending != before->ending) ledger.differs(strf("it {}", *run.ending));
    ledger.compared("the exit status", 0, false);
  }
}

}  // namespace

Results judge_results(const Outputs& baseline, const Outputs& candidate, const ResultOptions& options) {
  if (baseline.runs.empty() || candidate.runs.empty()) {
    return {.summary = "only the folders of `profile` and `run` hold them"};
  }
  Ledger ledger;
  judge_endings(baseline, candidate, ledger);
  const auto tolerance = options.tolerance_pct ? std::optional(*options.tolerance_pct / 100) : std::nullopt;
  const DataShows data = judge_first_steps(baseline, candidate, tolerance, ledger);
  const bool ran_once = baseline.runs.size() == 1, is_unseeded = data == DataShows::kOtherSeeds && ran_once;
  if (is_unseeded)
    ledger.doubt("the two runs began with other weights",
                 "Set a seed, or use `hotwarp run --against`, which sets one.");
  const bool is_differing_anyway = ledger.has_difference();
  const bool has_data = data == DataShows::kSameBits || data == DataShows::kSameButForRounding;
  const bool was_rehearsed = std::ranges::any_of(candidate.first_steps, &FirstSteps::is_rehearsal);
  const Leeway leeway{.share = tolerance.value_or(Leeway::kOtherOrder + options.precision_pct / 100),
                      .drifts = data == DataShows::kSameButForRounding || data == DataShows::kUnsure || is_unseeded,
                      .ignored = std::vector<Pattern>(options.ignored.begin(), options.ignored.end()),
                      .has_data = has_data,
                      .doubts_numbers = is_unseeded || (has_data && ran_once),
                      .on_average = has_data && !was_rehearsed ? Leeway::kOfHalfPrecision : Leeway::kOfDrift};
  const auto arguments = [](const Outputs& side) {
    const std::span all(side.runs.front().words);
    return all.subspan(all.empty() ? 0 : 1);
  };
  Words words{words_of(baseline), words_of(candidate), !std::ranges::equal(arguments(baseline), arguments(candidate))};
  if (has_other_blocks(baseline, candidate)) {
    words.has_other_arguments = true;  // A block size is a setting too, from which a program may derive others.
    words.baseline_shapes = sizes_in_shapes(baseline), words.candidate_shapes = sizes_in_shapes(candidate);
  }
  judge_texts(printed_by(baseline, 3), printed_by(candidate, 1), "", words, leeway, ledger);
  judge_files(baseline.runs, candidate.runs, words, leeway, ledger);
  if (!has_data && (whole_run(baseline) == nullptr || whole_run(candidate) == nullptr))
    ledger.doubt("it was stopped before its end", "Let it finish: leave out --steps, and give `try` --to-end.");
  Results results = std::move(ledger).results();
  if (results.outcome == Results::Outcome::kDiffer && ran_once && !is_differing_anyway)
    results.remedy += " The baseline ran once, so that may vary by itself, as `hotwarp run --against` would show.";
  return results;
}

// These are the tolerances of the switches that make such a change.
double precision_given_up_pct(const Analysis& baseline, const Analysis& candidate) {
  const auto precision_pct = [](const Analysis& run) {
    const auto uses = [&](MathType type) {
      return std::ranges::count(run.code.math_types, to_string(type), &NamedCost::name) > 0;
    };
    return uses(MathType::kHalf) ? 100 * Leeway::kOfHalfPrecision : uses(MathType::kTf32) ? 1.0 : 0.0;
  };
  return precision_pct(candidate) > precision_pct(baseline) ? precision_pct(candidate) : 0;
}

Results results_by_check(bool passes) {
  return {passes ? Results::Outcome::kAgree : Results::Outcome::kDiffer,
          passes ? "--check passes" : "--check fails",
          "",
          {"--check"}};
}

void keep_run(RunOutputs run, Outputs& outputs) {
  constexpr std::size_t kEnoughForNoise = 6;
  if (outputs.runs.size() >= kEnoughForNoise && run.ending == outputs.runs.back().ending &&
      judge_results({{outputs.runs.begin() + 1, outputs.runs.begin() + 4}}, {{run}}, {}).outcome !=
          Results::Outcome::kDiffer)
    return;
  outputs.runs.push_back(std::move(run));
}

}  // namespace hotwarp::compare
