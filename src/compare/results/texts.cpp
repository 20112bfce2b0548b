#include "compare/results/texts.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "compare/results/columns.hpp"

namespace hotwarp::compare {
namespace {

// Words never excuse a difference. These make a line a result, and one that counts wherever it stands.
bool says_it_passed(std::string_view line) {
  static const Pattern kWords(R"(\b(PASS(ED)?|[Pp]assed|SUCCESS(FUL)?|CORRECT|OK|True)\b)");
  return kWords.found_in(line);
}

bool says_it_failed(std::string_view line) {
  static const Pattern kWords(
      R"(\b(FAIL(ED|URE)?|[Ff]ailed|UNSUCCESSFUL|WRONG|INCORRECT|MISMATCH|[Mm]ismatch(es)?)\b)");
  return kWords.found_in(line);
}

bool holds_a_result(const LineKind& kind) {
  return std::ranges::any_of(kind.columns, [](const Column& one) {
    return !one.label.empty() && one.sense == Column::Sense::kAny && one.values.back().last_digit > 0 &&
           looks_computed(one.values.back());
  });
}

std::vector<Lines::const_iterator> in_order(const Lines& lines) {
  std::vector<Lines::const_iterator> order;
  for (auto kind = lines.begin(); kind != lines.end(); ++kind) order.push_back(kind);
  std::ranges::sort(order, {}, [](auto kind) { return kind->second.first; });
  return order;
}

class TextJudge {
 public:
  TextJudge(const std::vector<Text>& baseline, const std::string& file, const Words& words, const Leeway& leeway,
            Ledger& ledger)
      : where_(file.empty() ? "" : strf(" in {}", file)), context_{words, leeway, ledger} {
    runs_ = read_side(baseline);
    // One that ran to its end says most.
    std::ranges::stable_sort(runs_, std::greater(), &Run::is_whole);
    for (const auto& [shape, kind] : runs_.front().lines) {
      for (const Column& column : kind.columns) {
        for (std::size_t i = 0; i < kind.early; ++i) context_.known.insert(column.values[i].text);
      }
    }
    context_.known.insert(words.baseline.begin(), words.baseline.end());
  }

  void judge(const std::vector<Text>& candidate) const {
    for (const Run& run : read_side(candidate)) judge_run(run);
  }

 private:
  struct Run {
    Lines lines;
    bool is_whole;
  };

  void judge_run(const Run& run) const {
    judge_new_lines(run);
    for (const auto kind : in_order(runs_.front().lines)) {
      if (!is_steady(kind->first)) {
        ledger().ignored(quoted(kind->second), "not in every run");
      } else if (const auto other = run.lines.find(kind->first); other != run.lines.end()) {
        judge_kind(kind->first, other->second, run.is_whole);
      } else if (run.is_whole && !is_excused(kind->second)) {
        ledger().differs(strf("{} is gone", quoted(kind->second)), kIgnoreIt);
      }
    }
    judge_order(run);
  }

  Ledger& ledger() const { return context_.ledger; }
  std::string quoted(const LineKind& kind) const { return strf("`{}`{}", elide(kind.example, 60), where_); }

  Lines read(const Text& text) const {
    const std::string_view whole = text.is_whole ? text.content : text.content.substr(0, text.content.rfind('\n') + 1);
    // PyTorch warns of what a switch does. A warning at a line of the user's may be of an overflow.
    static const Pattern kAnyWarning(R"((?m)^(?:.*:\d+: \w*Warning: .*(?:(\n)  .*)?|\[?[WI]\d{3,4} \d\d:.*))");
    static const Pattern kOwnWarning(R"((?m)^(?:.*/torch/.*:\d+: \w*Warning: .*(?:(\n)  .*)?|[WI]\d{4} .* torch/.*))");
    const std::string shown = (context_.leeway.has_data ? kAnyWarning : kOwnWarning).replace_all(whole, R"(\1)");
    return read_lines(without_settings(shown, context_.words), text.early_lines, [&](const std::string& line) {
      if (!context_.leeway.ignores(line)) return true;
      ledger().ignored(quoted({line}), "gated or --ignore");
      return false;
    });
  }

  // What came before the first kernel in one run did so in all.
  std::vector<Run> read_side(const std::vector<Text>& texts) const {
    std::vector<Run> runs;
    std::map<std::string, std::size_t> early;
    for (const Text& text : texts) {
      for (const auto& [shape, kind] : runs.emplace_back(Run{read(text), text.is_whole}).lines)
        early[shape] = std::max(early[shape], kind.early);
    }
    for (Run& run : runs) {
      for (auto& [shape, kind] : run.lines) kind.early = std::min(early[shape], kind.count);
    }
    return runs;
  }

  // A run that was stopped may not have come as far.
  bool is_steady(const std::string& shape) const {
    return std::ranges::all_of(
        runs_, [&](const Run& run) { return run.lines.contains(shape) || (!run.is_whole && runs_.front().is_whole); });
  }

  // A program that was given other settings may say so before it begins.
  bool excuses_early_lines() const { return context_.leeway.drifts || context_.words.has_other_arguments; }

  bool is_excused(const LineKind& kind) const {
    const char* why = says_it_failed(kind.example)                        ? nullptr
                      : kind.early == kind.count && excuses_early_lines() ? "before the first kernel"
                      : context_.leeway.drifts && !holds_a_result(kind)   ? "the runs drift apart"
                                                                          : nullptr;
    if (why != nullptr) ledger().ignored(quoted(kind), why);
    return why != nullptr;
  }

  // Each run of a program that prints random text has some lines of its own, and about as many as the others.
  std::size_t usual_own_lines() const {
    std::vector<std::size_t> counts;
    for (const Run& run : runs_) {
      if (run.is_whole == runs_.front().is_whole)
        counts.push_back(std::ranges::count_if(run.lines, [&](const auto& kind) { return !is_steady(kind.first); }));
    }
    return std::ranges::min(counts) == 0 ? 0 : std::ranges::max(counts) * 3 / 2;
  }

  void judge_new_lines(const Run& run) const {
    std::size_t allowed = usual_own_lines();
    for (const auto kind : in_order(run.lines)) {
      if (std::ranges::any_of(runs_, [&](const Run& one) { return one.lines.contains(kind->first); })) continue;
      const bool has_failed = says_it_failed(kind->second.example);
      if (!has_failed && (!runs_.front().is_whole || is_excused(kind->second))) continue;
      if (!has_failed && allowed > 0) {
        --allowed;
        continue;
      }
      ledger().differs(strf("{} is new", quoted(kind->second)), kIgnoreIt);
    }
  }

  void judge_kind(const std::string& shape, const LineKind& after, bool is_whole) const {
    const LineKind& first = runs_.front().lines.at(shape);
    std::vector<const LineKind*> before;
    bool is_counted = is_whole && runs_.front().is_whole;
    const std::size_t early = std::max(first.early, after.early);
    for (const Run& run : runs_) {
      const auto found = run.lines.find(shape);
      if (found == run.lines.end()) continue;
      before.push_back(&found->second);
      is_counted &= !run.is_whole || found->second.count == first.count;
    }
    if (is_counted && after.count != first.count) judge_count(first, after);
    // Where it comes by the clock, only the last lines of two runs are of the same step.
    const bool by_last = is_whole && runs_.front().is_whole && !is_counted;
    for (std::size_t i = 0; i < after.columns.size(); ++i) {
      ColumnPair pair{.name = name_of(first, i), .after = after.columns[i], .by_last = by_last, .early = early};
      for (const LineKind* kind : before) pair.before.push_back(&kind->columns[i]);
      pair.excuses_early = excuses_early_lines();
      judge_column(pair, context_);
    }
    if (says_it_passed(first.example) && first.count > early && !context_.leeway.has_data)
      ledger().compared(quoted(first), 0, true);
  }

  // Under drift a line such as "the best loss so far" comes a few times more or less.
  void judge_count(const LineKind& before, const LineKind& after) const {
    const std::size_t most = std::max(before.count, after.count), gap = most - std::min(before.count, after.count);
    if ((context_.leeway.drifts && (gap <= 2 || 4 * gap <= most)) || is_excused(before)) return;
    ledger().differs(strf("lines like {} come {}, not {}", quoted(before), format_plural(after.count, "time"),
                          format_count(before.count)),
                     kIgnoreIt);
  }

  std::string name_of(const LineKind& kind, std::size_t column) const {
    const std::string& label = kind.columns[column].label;
    return label.empty() ? strf("value {} of {}", column + 1, quoted(kind)) : strf("`{}`{}", elide(label, 30), where_);
  }

  void judge_order(const Run& run) const {
    const auto shapes = [](const Run& one) {
      std::vector<std::string> all;
      for (const auto kind : in_order(one.lines)) all.push_back(kind->first);
      return all;
    };
    constexpr int kFewestRuns = 3;  // Threads and ranks may print in one order twice by chance.
    const std::vector<std::string> before = shapes(runs_.front()), after = shapes(run);
    if (std::ranges::count(runs_, true, &Run::is_whole) < kFewestRuns || context_.leeway.drifts || before == after ||
        !std::ranges::equal(run.lines, runs_.front().lines, [](auto& a, auto& b) { return a.first == b.first; }) ||
        std::ranges::any_of(runs_, [&](const Run& one) { return one.is_whole && shapes(one) != before; }))
      return;
    ledger().differs(strf("{} comes in another place", quoted(run.lines.at(*std::ranges::mismatch(before, after).in2))),
                     kIgnoreIt);
  }

  std::string where_;
  ColumnContext context_;
  std::vector<Run> runs_;
};

}  // namespace

std::string without_settings(std::string text, const Words& words) {
  static const Pattern kName(R"(^[\w./-]*\pL[\w./-]*$)"), kVerdict("(?i)^(true|false|nan|inf|ok|pass|fail).{0,3}$");
  std::vector<std::string> settings;
  std::ranges::set_symmetric_difference(words.baseline, words.candidate, std::back_inserter(settings));
  std::erase_if(settings, [](const std::string& word) {
    return word.size() < 2 || !kName.found_in(word) || kVerdict.found_in(word);
  });
  constexpr std::size_t kMostSettings = 100;  // More are a list of files.
  if (settings.empty() || settings.size() > kMostSettings) return text;
  std::ranges::sort(settings, std::greater(), &std::string::size);
  for (std::string& word : settings) word = Pattern::escape(word);
  return Pattern(strf(R"((^|[^\pL\d])(?:{})($|[^\pL\d]))", join(settings, "|"))).replace_all(text, R"(\1SETTING\2)");
}

void judge_texts(const std::vector<Text>& baseline, const std::vector<Text>& candidate, const std::string& file,
                 const Words& words, const Leeway& leeway, Ledger& ledger) {
  TextJudge(baseline, file, words, leeway, ledger).judge(candidate);
}

}  // namespace hotwarp::compare
