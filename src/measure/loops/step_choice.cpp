#include "measure/loops/step_choice.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "measure/loops/iterations.hpp"
#include "measure/loops/loop_tree.hpp"

namespace hotwarp::measure {
namespace {

constexpr double kMostOfALoop = 0.75;
constexpr double kMoreThanOnce = 1.5;  // Between whole numbers, so that an iteration cut short decides nothing.

// It matches one of the words, or its plural, in `snake_case`, `camelCase` or prose.
class Words {
 public:
  explicit Words(std::string_view words) : pattern_(strf("(^|[^a-z])({})s?($|[^a-z])", words)) {}

  bool found_in(std::string_view text) const {
    static const Pattern kHump("([a-z])([A-Z])");
    return pattern_.found_in(to_lower(kHump.replace_all(text, R"(\1_\2)")));
  }

 private:
  Pattern pattern_;
};

bool names_a_step(std::string_view words) {
  static const Words kStep("(time)?step|frame|tick|token");
  return kStep.found_in(words);
}

bool names_many_steps(std::string_view words) {
  static const Words kMany("epoch|rep(eat|etition)?|trial|req(uest)?|prompt");
  return kMany.found_in(words);
}

bool names_set_up(const Loop& loop) {
  static const Words kSetUp(R"(warm_?(up)?|init\w*|set_?up|load|prepare|preprocess|calibrat\w+|(auto)?tune)");
  return kSetUp.found_in(loop.words) || (loop.source && kSetUp.found_in(loop.source->function));
}

std::string place_of(const Loop& loop) {
  if (!loop.source || loop.source->line == 0) return strf("`{}`", loop.name);
  return source_phrase(*loop.source);
}

class StepChooser {
 public:
  StepChooser(std::vector<Loop>& tree, const StepEvidence& evidence)
      : tree_(tree), evidence_(evidence), sequence_(evidence.sequence) {
    for (const Launch& launch : sequence_.launches) work_ |= launch.work;
    for (const Loop& loop : tree) {
      most_ns_ = std::max(most_ns_, loop.steady_ns);
      most_gpu_ns_ = std::max(most_gpu_ns_, loop.gpu_ns);
    }
  }

  StepChoice choose() {
    const auto is_asked = [&](const Loop& one) { return !one.marks.empty() && one.name == evidence_.range; };
    if (const Index asked = heaviest(is_asked); asked != kNoIndex) return {asked};
    const Index main = heaviest([&](const Loop& one) { return is_usable(one) && !is_set_up(one); });
    const Index marked = outermost([&](const Loop& one) {
      return !one.marks.empty() && names_a_step(one.words) && is_usable(one) && main != kNoIndex &&
             2 * weight(one) > weight(tree_[main]);
    });
    if (marked != kNoIndex) return trains(tree_[marked]) ? of_updates(marked) : StepChoice{marked};
    if (const auto calls = training_calls_not_reached(); !calls.empty()) {
      const Index around = outermost([&](const Loop& one) {
        return one.is_written &&
               std::ranges::any_of(calls, [&](const SourceLocation& call) { return one.holds(call); });
      });
      StepChoice choice = around != kNoIndex ? StepChoice{around, "", true}
                          : main == kNoIndex ? StepChoice{}
                                             : below(root_of(main));
      choice.doubt = "the first update of the model";
      return choice;
    }
    // Where only names show updates, they may be those of a warm-up before a graph takes over.
    const Index training = heaviest([&](const Loop& one) { return trains(one); });
    if (training != kNoIndex && main != kNoIndex &&
        ((work_ & Launch::kBackward) != 0 || 2 * weight(tree_[training]) > weight(tree_[main])))
      return in_training(outermost([&](const Loop& one) { return trains(one) && holds(one, tree_[training]); }));
    return main == kNoIndex ? StepChoice{} : below(root_of(main));
  }

 private:
  using Test = std::function<bool(const Loop&)>;

  double weight(const Loop& one) const { return ratio(one.steady_ns, most_ns_) + ratio(one.gpu_ns, most_gpu_ns_); }

  Index heaviest(const Test& test) const {
    Index best = kNoIndex;
    for (Index i = 0; i < tree_.size(); ++i) {
      if ((best == kNoIndex || weight(tree_[i]) > weight(tree_[best])) && test(tree_[i])) best = i;
    }
    return best;
  }

  Index outermost(const Test& test) const {
    const auto found = std::ranges::find_if(tree_, test);
    return found == tree_.end() ? kNoIndex : static_cast<Index>(found - tree_.begin());
  }

  Index root_of(Index loop) const {
    return outermost([&](const Loop& one) { return holds(one, tree_[loop]); });
  }

  // Guesses overlap in part, so the tree does not show all that lie within one.
  bool holds(const Loop& outer, const Loop& inner) const {
    if (outer.origin == StepSource::kInferred && &outer != &inner)
      return inner.iterations.size() > outer.iterations.size() && enclosure(outer, inner) > 1;
    return &outer == &inner || (inner.parent != kNoIndex && holds(outer, tree_[inner.parent]));
  }

  bool is_usable(const Loop& loop) const {
    static const Words kLayer("layer"), kPartOfModel("block|blk|expert");
    const bool is_layers =
        kLayer.found_in(loop.words) || ((work_ & Launch::kModel) != 0 && kPartOfModel.found_in(loop.words));
    return !loop.is_internal && !is_layers && (loop.parent == kNoIndex || is_usable(tree_[loop.parent]));
  }

  bool prepares(const Loop& loop) const {
    const Interval extent{loop.iterations.front().when.start, loop.iterations.back().when.end};
    return loop.marks.empty() && loop.alike > 1 &&
           (loop.share_with(Launch::kComputes) < 0.5 || 2 * evidence_.preparing.within(extent) > extent.duration());
  }

  // A loop that copies or compiles in every iteration is the work itself, unless real work follows it.
  bool is_set_up(const Loop& loop) const {
    constexpr double kLeastOfIt = 0.1;  // A graph is only one launch.
    if (!prepares(loop)) return false;
    const auto rest = std::span(sequence_.launches).subspan(loop.iterations.back().first);
    if (loop.share_with(Launch::kComputes) + loop.share_with(Launch::kReadsBack) < 0.5 &&
        loop.share_with(Launch::kFills) > 0.5)
      return std::ranges::any_of(rest, [](const Launch& one) { return (one.work & Launch::kComputes) != 0; });
    return std::ranges::any_of(tree_, [&](const Loop& later) {
      return later.iterations[later.iterations.size() / 2].first > loop.iterations.back().first && !prepares(later) &&
             (later.launches >= kLeastOfIt * loop.launches || later.gpu_ns >= loop.gpu_ns);
    });
  }

  // Calls in the user's files that train, if the trace was cut off before it came to any. They may never run.
  std::vector<SourceLocation> training_calls_not_reached() const {
    static const Pattern kUpdates(R"((?i)^[^#]*((opt|scaler)\w*\.step|trainer\.(fit|train))\()");
    static const Pattern kBackward(R"(^[^#]*\.backward\()");
    std::vector<SourceLocation> calls;
    if (!sequence_.is_cut_off() || (work_ & Launch::kUpdate) != 0) return calls;
    for (const auto& [path, text] : evidence_.sites.sources) {
      std::uint32_t number = 0;
      for (const std::string_view line : split(path.ends_with(".py") ? std::string_view(text) : "", '\n')) {
        ++number;
        if (kUpdates.found_in(line) || ((work_ & Launch::kBackward) == 0 && kBackward.found_in(line)))
          calls.push_back({path, number});
      }
    }
    return calls;
  }

  // A program that changes its parameters by hand has only its backward passes to go by.
  Launch::Work learning() const { return (work_ & Launch::kUpdate) != 0 ? Launch::kUpdate : Launch::kBackward; }
  // A seldom update makes its iteration unlike the others, and stacks still show that it belongs to their loop.
  double learning_iterations(const Loop& loop) const {
    return loop.origin == StepSource::kStacks ? iterations_with_all(loop, learning())
                                              : loop.share_with(learning()) * loop.alike;
  }

  static double iterations_with_all(const Loop& loop, unsigned work) {
    return static_cast<double>(std::ranges::count_if(
        loop.iterations, [&](const Iteration& one) { return !one.is_cut && (one.work & work) == work; }));
  }

  bool trains(const Loop& loop) const {
    // Its other iterations may only run the model: to act, to unroll a sequence or to validate.
    if (loop.origin == StepSource::kStacks &&
        iterations_with_all(loop, Launch::kBackward | Launch::kUpdate) >= kFewestToRecur)
      return is_usable(loop);
    const Launch::Work each_iteration = (work_ & Launch::kBackward) != 0 ? Launch::kBackward : Launch::kUpdate;
    return is_usable(loop) && learning_iterations(loop) > 0 && loop.share_with(each_iteration) >= kMostOfALoop &&
           (each_iteration == Launch::kBackward || loop.updates < kMostOfALoop * loop.launches);
  }

  // An epoch leaves all its updates to a loop within it. The step of a GAN that trains its critic in one does not.
  StepChoice in_training(Index loop) {
    constexpr double kAllOfThem = 0.9;
    const Index inner = outermost([&](const Loop& one) {
      return holds(tree_[loop], one) && trains(one) && one.updates >= kAllOfThem * tree_[loop].updates &&
             learning_iterations(one) > kMoreThanOnce * learning_iterations(tree_[loop]);
    });
    return inner == kNoIndex ? of_updates(loop) : in_training(inner);
  }

  // Joins micro-batches with the update that follows them.
  StepChoice of_updates(Index index) {
    const Loop& micro = tree_[index];
    const bool is_known = (work_ & Launch::kBackward) != 0 || micro.origin != StepSource::kInferred;
    StepChoice choice{index, is_known ? "" : "a loop that stacks or ranges show", false, true};
    if (micro.share_with(learning()) >= kMostOfALoop) return choice;
    Loop whole{micro.origin, "update", micro.source};
    const auto learns = [&](std::size_t i) { return (micro.iterations[i].work & learning()) != 0; };
    // Where updates come one after another, a stretch with no backward pass is an evaluation, and leads up to none.
    std::size_t updates = 0, in_a_row = 0;
    for (std::size_t i = 1; i < micro.iterations.size(); ++i)
      updates += learns(i) ? 1 : 0, in_a_row += learns(i) && learns(i - 1) ? 1 : 0;
    const bool has_evaluations = micro.origin == StepSource::kStacks && 2 * in_a_row > updates;
    for (std::size_t i = 0, first = 0; i < micro.iterations.size(); ++i) {
      if (has_evaluations && (micro.iterations[i].work & (learning() | Launch::kBackward)) == 0) {
        first = i + 1;
        if (!whole.iterations.empty()) whole.iterations.back().is_last = true;
      }
      if (!learns(i)) continue;
      whole.iterations.push_back(
          {{micro.iterations[first].first, micro.iterations[i].end, micro.iterations[i].is_last}});
      if (!micro.marks.empty())
        whole.marks.push_back({{micro.marks[first].start, micro.marks[i].end}, micro.marks[i].name});
      first = i + 1;
    }
    whole.parent = micro.parent;
    if (!measure_iterations(sequence_, evidence_.clock, whole)) return choice;
    for (Loop& other : tree_) other.parent += other.parent != kNoIndex && other.parent >= index ? 1 : 0;
    tree_[index].parent = index;
    tree_.insert(tree_.begin() + index, std::move(whole));
    return choice;
  }

  // Goes inward from a main loop, for as long as the step lies within.
  StepChoice below(Index index) const {
    Index open = kNoIndex;  // A written loop whose first iteration had not ended.
    for (std::size_t depth = 0; depth < tree_.size(); ++depth) {
      const Loop& outer = tree_[index];
      if (outer.iterations.size() == 1 && outer.is_written && sequence_.is_cut_off() && !names_many_steps(outer.words))
        open = std::min(open, index);
      const Index inner = next_within(index);
      if (inner == kNoIndex || !has_step_within(outer, tree_[inner])) break;
      index = inner;
    }
    const Loop& loop = tree_[index];
    const bool says_so = is_named_as_step(loop.words) && (open == kNoIndex || !is_named_as_step(tree_[open].words));
    if (open != kNoIndex && (open == index || (!says_so && !runs_a_model(loop))))
      return {open, strf("the end of the first iteration of {}", place_of(tree_[open])), true};
    return loop.iterations.size() < 2 ? StepChoice{} : StepChoice{index, doubt_about(loop)};
  }

  // Under a guess it is the longest period that covers about as much.
  Index next_within(Index index) const {
    const Loop& outer = tree_[index];
    Index best = kNoIndex;
    for (Index i = 0; i < tree_.size() && outer.origin == StepSource::kInferred; ++i) {
      const Loop& one = tree_[i];
      if (i != index && holds(outer, one) && weight(one) > kMostOfALoop * weight(outer) && is_usable(one) &&
          (best == kNoIndex || one.iterations.size() < tree_[best].iterations.size()))
        best = i;
    }
    if (best != kNoIndex) return best;
    best = heaviest([&](const Loop& one) { return one.parent == index && is_usable(one); });
    // A loop over a list of one, such as of settings to try, must not hide those within it.
    const bool is_single = best != kNoIndex && tree_[best].origin == StepSource::kStacks &&
                           outer.iterations.size() > 1 && tree_[best].iterations.size() == outer.iterations.size();
    return is_single && next_within(best) != kNoIndex ? next_within(best) : best;
  }

  static bool runs_a_model(const Loop& loop) {
    return loop.origin == StepSource::kStacks && loop.share_with(Launch::kModel) >= kMostOfALoop;
  }

  // A benchmark's repetition is itself the step if no loop within it could stand for it.
  static bool repeats_several_stages(const Loop& outer, const Loop& inner) {
    static const Words kRepetition("rep(eat|etition)?|trial");
    return kRepetition.found_in(outer.words) && inner.origin == StepSource::kStacks && !is_named_as_step(inner.words) &&
           !runs_a_model(inner) && inner.gpu_ns < kMostOfALoop * outer.gpu_ns;
  }

  bool has_step_within(const Loop& outer, const Loop& inner) const {
    if (outer.iterations.size() < 2 || (outer.alike < 2 && !outer.is_written)) return true;
    const bool is_most = 2 * inner.gpu_ns > outer.gpu_ns || 2 * inner.launches > outer.launches;
    if (!is_most || inner.is_librarys ||
        (inner.origin != StepSource::kInferred &&
         ratio(inner.iterations.size(), outer.iterations.size()) < kMoreThanOnce))
      return false;
    if (names_many_steps(outer.words)) return !repeats_several_stages(outer, inner);
    if (names_a_step(outer.words)) return false;
    if (runs_a_model(inner)) return true;
    // A loop that enters another from several lines puts one step together from them.
    const bool combines =
        inner.origin == StepSource::kStacks && ratio(std::ranges::count(inner.iterations, true, &Iteration::is_last),
                                                     outer.iterations.size()) >= kMoreThanOnce;
    return !combines && !is_named_as_step(outer.words) && only_interrupts(outer, inner);
  }

  // An outer loop is the step if it adds work of its own, as a time step does to a solver's iterations or sampling to
  // layers. It is not if it only repeats the inner one, or interrupts it to log, evaluate or save.
  bool only_interrupts(const Loop& outer, const Loop& inner) const {
    constexpr double kMostLoggingKernels = 2, kFewestBetweenEvaluations = 8, kLittleWork = 0.02;
    const bool is_guess = inner.origin == StepSource::kInferred;
    if (!outer.marks.empty() && inner.marks.empty()) return false;
    std::vector<bool> is_inner_family(sequence_.family_of_name.size());
    const Iteration& middle = inner.iterations[inner.iterations.size() / 2];
    for (Index at = middle.first; at < middle.end; ++at)
      is_inner_family[sequence_.family(at)] = inner.is_usual[sequence_.place(at)];
    const auto is_own = [&](Index at) {
      return is_guess ? outer.is_usual[sequence_.place(at)] && !inner.is_usual[sequence_.place(at)]
                      : iteration_holding(inner, at) == nullptr;
    };
    double kernels = 0, novel_kernels = 0, novel_gpu_ns = 0, reads = 0;
    for (const Iteration& iteration : outer.iterations) {
      for (Index at = iteration.first; at < iteration.end; ++at) {
        const Launch& launch = sequence_.launches[at];
        if (!is_own(at) || (is_guess && replaces_usual_work(inner, at))) continue;
        const double each = ratio((launch.work & Launch::kKernel) != 0, outer.iterations.size());
        kernels += each, reads += (launch.work & Launch::kReadsBack) != 0 ? 1 : 0;
        if (!is_inner_family[sequence_.family(at)]) novel_kernels += each, novel_gpu_ns += launch.gpu_ns;
      }
    }
    // Without the source, a branch at the top of a loop looks like a loop around it.
    const bool may_be_one_loop =
        !inner.is_written && (!outer.source || !inner.source || outer.source->function == inner.source->function);
    const double fan_out =
        ratio(inner.launches, outer.iterations.size()) / ratio(inner.launches, inner.iterations.size());
    const bool has_passes = !inner.marks.empty() || std::ranges::any_of(tree_, [&](const Loop& one) {
      return &one != &inner && holds(inner, one) && one.launches > 2.0 * static_cast<double>(one.iterations.size());
    });
    if (may_be_one_loop && has_passes && fan_out >= kFewestBetweenEvaluations &&
        novel_kernels < kLittleWork * ratio(outer.launches, outer.iterations.size()) &&
        novel_gpu_ns < kLittleWork * outer.gpu_ns)
      return true;
    if (kernels == 0) return true;
    const auto has_own = [&](Index first, Index end) {
      while (first < end && !(is_own(first) && (sequence_.launches[first].work & Launch::kKernel) != 0)) ++first;
      return first < end;
    };
    const Index from = is_guess ? 0 : outer.iterations.front().first,
                to = is_guess ? sequence_.launches.size() : outer.iterations.back().end;
    const bool wraps = has_own(from, inner.iterations.front().first) && has_own(inner.iterations.back().first, to);
    return kernels <= kMostLoggingKernels && !wraps && (reads > 0 || (is_guess && outer.evenness < kEven));
  }

  // Whether the launch stands in for an iteration's usual work rather than adding to it. A prefill does among decodes,
  // and so does the kernel that a library picks for another shape, where iterations are of one length.
  static bool replaces_usual_work(const Loop& inner, Index launch) {
    const Iteration* iteration = iteration_holding(inner, launch);
    return iteration != nullptr && (iteration->lacks_usual ||
                                    (inner.evenness >= kEven &&
                                     iteration->size() <= std::round(ratio(inner.launches, inner.iterations.size()))));
  }

  std::string doubt_about(const Loop& loop) const {
    if (prepares(loop) || names_set_up(loop)) return strf("a loop after {}, which seems to be set-up", place_of(loop));
    if (loop.origin == StepSource::kInferred || loop.is_librarys) return "a loop of the program's own";
    if (!loop.marks.empty() || is_named_as_step(loop.words)) return "";
    if (loop.is_written)
      return loop.is_last || loop.words == "True" || loop.words == "true" ? ""
                                                                          : strf("the loops after {}", place_of(loop));
    const bool is_outermost = loop.name == "main" || loop.name == "MAIN__" || loop.name == "<module>";
    return is_outermost || runs_a_model(loop) || names_a_step(loop.name)
               ? ""
               : strf("a loop around {}, which only debug information (-g) could rule out", place_of(loop));
  }

  std::vector<Loop>& tree_;
  const StepEvidence& evidence_;
  const LaunchSequence& sequence_;
  unsigned work_ = 0;
  double most_ns_ = 0, most_gpu_ns_ = 0;
};

}  // namespace

bool is_named_as_step(std::string_view name) {
  static const Words kIteration("iter(ation)?|batch|cycle");
  return names_a_step(name) || kIteration.found_in(name);
}

StepChoice choose_step(std::vector<Loop>& tree, const StepEvidence& evidence) {
  return StepChooser(tree, evidence).choose();
}

}  // namespace hotwarp::measure
