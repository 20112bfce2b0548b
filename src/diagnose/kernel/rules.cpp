#include "diagnose/kernel/rules.hpp"

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/kernel/likeliest.hpp"

namespace hotwarp::diagnose {
namespace {

// A flaw that costs less than this does not explain why a kernel is slow.
constexpr double kExplains = 0.1;

struct Priced {
  Flaw flaw;
  FixEffect effect;
};

void sort_by_saving(std::vector<Priced>& found) {
  std::stable_sort(found.begin(), found.end(),
                   [](auto& a, auto& b) { return a.flaw.saving.value > b.flaw.saving.value; });
}

std::vector<std::string> missing_needs(const Counters& counters, const std::vector<std::vector<Counter>>& needs) {
  std::vector<std::string> missing;
  for (const std::vector<Counter>& choices : needs) {
    const auto is_there = [&](const Counter& counter) { return counters.has(counter); };
    if (std::none_of(choices.begin(), choices.end(), is_there)) missing.emplace_back(choices.front().name);
  }
  return missing;
}

// Whether the loads of this one's line all cost about as much as it does, so that any of them may stand for it.
bool is_like_its_line(const KernelCode& code, const Instruction& load) {
  constexpr double kAlike = 0.75;  // A misaligned request takes five sectors for four.
  const auto cost = [](const Instruction& one) { return ratio(one.sectors + one.wavefronts, one.executed); };
  return std::ranges::none_of(code.instructions, [&](const Instruction& one) {
    return one.line == load.line && one.memory.loads(load.memory.space) && one.executed > 0 &&
           cost(one) < kAlike * cost(load);
  });
}

// Two flaws can each hide the other's cost.
void join_masking_pair(const KernelModel& model, std::vector<Priced>& found) {
  for (Priced& first : found) {
    for (const Priced& second : found) {
      const Estimate both = model.saving(first.effect + second.effect);
      if (&first == &second || std::max(first.flaw.effort, second.flaw.effort) > Effort::kEdit ||
          both.value < 2 * kExplains)
        continue;
      first.flaw.saving = {both.value, 0, both.high};  // It rests on two predictions, neither of which shows alone.
      first.flaw.action +=
          strf(" That helps only with a second change, since it also {}: {}", second.flaw.title, second.flaw.action);
      return;
    }
  }
}

}  // namespace

void diagnose_launch(const Counters& counters, CounterStudy& study) {
  std::vector<const KernelRule*> usable;
  for (const KernelRule& rule : Listed<KernelRule>::all()) {
    std::vector<std::string> missing = missing_needs(counters, KernelModel::needs());
    for (std::string& name : missing_needs(counters, rule.needs)) missing.push_back(std::move(name));
    if (missing.empty()) {
      usable.push_back(&rule);
    } else {
      study.unchecked.push_back({rule.cause, std::move(missing)});
    }
  }

  // A range or a graph mixes kernels, so no one change answers to its counters.
  if (counters.launch().kind != ProfiledLaunch::Kind::kKernel && !counters.is_estimated()) return;
  const KernelModel model(counters);
  study.units = model.busy_units();
  study.ceiling = model.ceiling();
  std::vector<Priced> found;
  bool is_silenced = false;
  const auto apply = [&](const KernelRule& rule) {
    std::optional<Proposal> proposal = is_silenced ? std::nullopt : rule.check(counters, model);
    if (!proposal) return;
    is_silenced = rule.silences_others;
    proposal->advice.cause = rule.cause;
    found.push_back({{proposal->advice, model.saving(proposal->effect), proposal->effort}, proposal->effect});
    if (proposal->may_not_pay) found.back().flaw.saving.low = 0;
    sort_by_saving(found);
  };
  const auto is_explained = [&] { return !found.empty() && found.front().flaw.saving.value >= kExplains; };
  for (const KernelRule* rule : usable) {
    if (!rule->is_last_resort) apply(*rule);
  }
  if (!is_explained()) join_masking_pair(model, found);
  sort_by_saving(found);
  for (const KernelRule* rule : usable) {
    if (rule->is_last_resort && !is_explained()) apply(*rule);
  }
  for (Priced& one : found) {
    const double saving = one.flaw.saving.value;
    if (one.flaw.effort < Effort::kRewrite || saving == 0 || saving >= calibration::kKernelError)
      study.flaws.push_back(std::move(one.flaw));
  }
  if (!is_explained() && !usable.empty()) add_likeliest_flaw(counters, model, study);
}

std::optional<SourceLocation> worst_line(const Counters& counters,
                                         const std::function<double(const SourceLine&)>& score) {
  const std::vector<SourceLine>& lines = counters.launch().lines;
  const auto worst =
      std::max_element(lines.begin(), lines.end(), [&](auto& a, auto& b) { return score(a) < score(b); });
  return worst != lines.end() && score(*worst) > 0 ? std::optional(worst->location) : std::nullopt;
}

const Instruction* worst_instruction(const Counters& counters, const std::function<double(const Instruction&)>& score) {
  const std::vector<Instruction>& all = counters.code().instructions;
  const auto worst = std::ranges::max_element(all, {}, score);
  return worst != all.end() && score(*worst) > 0 ? &*worst : nullptr;
}

std::optional<SourceLocation> line_of(const Counters& counters, const Instruction* instruction) {
  return instruction == nullptr ? std::nullopt : counters.code().location(*instruction);
}

std::optional<std::string> array_at(const Counters& counters, const Instruction* instruction) {
  static const Pattern kAssignment(R"(^(.*?[^=!<>])=([^=].*)$)"), kIndex(R"(\[[^\[\]]*\])"),
      kLoneArray(R"(^[^@]*?\b([A-Za-z_]\w*)@(?:[.\w]*@)*[^@]*$)"), kCall(R"(\w\()"),
      kLoopHead(R"(\bfor\s*\([^;\[]*;[^;\[]*;[^)\[]*\))"), kAtomic(R"(\batomic\w+\(\s*&?([A-Za-z_]\w*)\s*[+\[,])"),
      kLoadingTarget(R"(\][.\w]*\s*[-+*/%&|^]$|\[[^\]]*\[|\].*\))");
  std::string text = kLoopHead.replace_all(line_of(counters, instruction).value_or(SourceLocation()).text, "");
  if (text.empty()) return std::nullopt;
  if (instruction->memory.reads && instruction->memory.writes) {
    const auto atomic = kAtomic.search(text);
    return atomic ? std::optional(strf("`{}`", (*atomic)[1])) : std::nullopt;
  }
  if (const auto sides = kAssignment.search(text)) {
    if (kAssignment.found_in((*sides)[2])) return std::nullopt;
    // The left side loads too if it is updated, or has an index or a condition that is loaded.
    if (!instruction->memory.writes && kLoadingTarget.found_in((*sides)[1]) &&
        !is_like_its_line(counters.code(), *instruction))
      return std::nullopt;
    text = std::string((*sides)[instruction->memory.writes ? 1 : 2]);
  }
  if (kCall.found_in(text)) return std::nullopt;  // A macro or a view may be what makes the access.
  // Indices become a mark, innermost first. One that holds an array of its own leaves the access in doubt.
  while (const auto index = kIndex.search(text)) {
    if (contains((*index)[0], "@") && !instruction->memory.writes) return std::nullopt;
    text = replace_all(text, std::string((*index)[0]), "@");
  }
  const auto array = kLoneArray.search(text);
  return array ? std::optional(strf("`{}`", (*array)[1])) : std::nullopt;
}

std::string in_array_at(const Counters& counters, const Instruction* instruction) {
  const std::optional<std::string> array = array_at(counters, instruction);
  return array ? strf("in {}, ", *array) : "";
}

Advice share_long_lists(const Counters& counters, const UnevenLoop& loop) {
  return {.fix = {"warp_per_list"},
          .title = "has a few threads that loop far longer than the rest",
          .summary = strf(
              "each thread loads how often to go round its loop, and {} of 32 lanes are left in an average iteration",
              format_number(loop.lanes)),
          .evidence = counters.cite({metric::kLanes, metric::kActiveCycles, metric::kBusiestSmCycles}),
          .action =
              "Give each long list to a whole warp, and the very longest to a block: the threads take turns at its "
              "items, and add up their parts. Leave the short lists to one thread.",
          .why = "A warp lasts as long as its longest list, and the kernel as long as the longest of all.",
          .risks = "The items of a list must be independent but for a sum, whose order and rounding change.",
          .expect = "Most lanes work in that loop, and all SMs to the end.",
          .source = line_of(counters, loop.branch)};
}

FixEffect without_local_memory(const Counters& counters, const Traffic& traffic) {
  const double share = ratio(*traffic.local, *traffic.local + *traffic.global);
  return FixEffect()
      .keep(Unit::kL1, 1 - (1 - traffic.shared_part_of_l1.value_or(0)) * share)
      .keep(Unit::kL2, share_needed(traffic.global, traffic.l2))
      .keep(Unit::kDram, share_needed(traffic.global, traffic.dram))
      .keep_latency(1 - counters.stall_share({"long_scoreboard", "lg_throttle"}) * share);
}

std::string busiest_units(const KernelModel& model) {
  const std::vector<Share> units = model.busy_units();
  if (!units.empty() && model.is_estimated())
    return strf("{} at an estimated {} of peak", units[0].name, format_percent(units[0].pct));
  if (units.empty()) return "no unit at even 1% of peak";
  const std::string first = strf("{} at {} of peak", units[0].name, format_percent(units[0].pct));
  return units.size() == 1 ? first : strf("{}, {} at {}", first, units[1].name, format_percent(units[1].pct));
}

}  // namespace hotwarp::diagnose
