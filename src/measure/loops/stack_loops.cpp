// Names the cycles of the walk over the stacks as the program's loops, and cuts the launches into their iterations.
#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "measure/loops/loop.hpp"
#include "measure/loops/stack_walk.hpp"

namespace hotwarp::measure {
namespace {

// "step" for `step, x in enumerate(loader)` and for `int step = 0; ...`. A letter or two say nothing.
std::string variable_of(const std::string& header) {
  static const Pattern kVariable(R"(^[^=:;<>!.]*?([A-Za-z]\w{2,})(\s*(=[^=]|:[^:])|[\w\s,()]* in $))");
  const std::size_t in = header.find(" in ");
  const auto found = kVariable.search(std::string_view(header).substr(0, in == std::string::npos ? in : in + 4));
  return found ? std::string((*found)[1]) : "";
}

// What --step-at gave.
struct StepPlace {
  explicit StepPlace(const std::string& text) : name(text) {
    static const Pattern kLine(R"(^(?:\./)?(.+):(\d{1,9})$)");
    if (const auto found = kLine.search(text)) name = (*found)[1], line = std::stoi(std::string((*found)[2]));
  }

  // The name may leave out the folders, the namespace or the class.
  bool is(const std::string& whole) const {
    return !name.empty() && whole.ends_with(name) &&
           (whole == name || contains("/:.", whole.substr(whole.size() - name.size() - 1, 1)));
  }

  Loop::Fit fit(const SourceLocation& start, std::uint32_t last_line) const {
    if (line == 0) return is(start.function) ? Loop::Fit::kExact : Loop::Fit::kNone;
    if (!is(start.file) || line < start.line || line > last_line) return Loop::Fit::kNone;
    return line == start.line ? Loop::Fit::kExact : Loop::Fit::kInside;
  }

  std::string name;
  std::int64_t line = 0;
};

class StackLoops {
 public:
  StackLoops(const SiteIndex& sites, const LaunchSequence& sequence, const std::string& wanted)
      : sites_(sites),
        sequence_(sequence),
        walk_(sites, sequence),
        wanted_(wanted),
        loops_around_(sequence.place_sites.size()) {
    for (Index place = 0; place < loops_around_.size(); ++place) name_loops_around(place);
    find_spans();
  }

  std::vector<Loop> heaviest() && {
    constexpr std::size_t kMostLoops = 24;
    constexpr double kLeastShare = 0.005;  // Of the launches or of the GPU's time.
    const auto gpu_ns = [&](Span span) {
      double sum = 0;
      for (Index at = span.first; at < span.end; ++at) sum += sequence_.launches[at].gpu_ns;
      return sum;
    };
    const Span all{0, static_cast<Index>(sequence_.launches.size())};
    const double all_ns = 1 + gpu_ns(all);
    std::vector<double> shares(found_.size());
    for (std::size_t i = 0; i < found_.size(); ++i) {
      for (const Span span : found_[i].spans) shares[i] += ratio(span.size(), all.size()) + gpu_ns(span) / all_ns;
    }
    std::vector<double> sorted = shares;
    std::ranges::sort(sorted, std::greater());
    const double least = std::max(kLeastShare, sorted.size() > kMostLoops ? sorted[kMostLoops] : 0);
    std::vector<Loop> loops;
    for (std::size_t i = 0; i < found_.size(); ++i) {
      if (shares[i] <= (found_[i].loop.fit == Loop::Fit::kNone ? least : 0)) continue;
      Loop& loop = loops.emplace_back(std::move(found_[i].loop));
      loop.iterations.reserve(found_[i].spans.size());
      for (const Span span : std::exchange(found_[i].spans, {})) loop.iterations.push_back({span});
    }
    return loops;
  }

 private:
  struct Found {
    Loop loop;
    std::vector<Span> spans = {};
  };

  Index cycle(Index unit, Index block) {
    const Index id = walk_.cycle(unit, block);
    while (iterated_by_.size() <= id) iterated_by_.push_back(iterated_by_.size()), loop_of_.push_back(kNoIndex);
    return id;
  }

  // Goes down one stack, and lists the loops that it passes.
  void name_loops_around(Index place) {
    std::vector<Index>& loops = loops_around_[place];
    Index waiting = kNoIndex;  // A written loop whose iterations the next cycle below it would be.
    bool is_followed = false, has_forked = false;
    for (const Index node : walk_.stack_of(place)) {
      const StackWalk::Node& own = walk_[node];
      const Index caller = own.parent - 1;
      std::vector<Index> headers;
      for (Index unit = own.unit; unit != kNoIndex; unit = walk_[unit].header) {
        if (walk_[unit].is_header) headers.insert(headers.begin(), unit);
      }
      const SiteFacts& above = sites_.facts(caller);
      const bool calls_back = walk_[own.parent].calls_back;
      // A library that does other things first and then calls the user's code again and again has a loop of its own.
      if (has_forked && calls_back) waiting = kNoIndex;
      Index iterated = kNoIndex;
      for (const Index header : headers) {
        const Index id = cycle(header, kNoIndex);
        if (waiting != kNoIndex) {
          iterated_by_[id] = std::exchange(waiting, kNoIndex);
          if (header == own.unit) iterated = iterated_by_[id];
        } else if (above.op == kNoIndex) {
          add_loop(loops, id, header, nullptr).is_librarys &= !calls_back;
        }
      }
      if (!loops.empty() && wanted_.is(walk_.frame(node).function)) {
        Loop::Fit& fit = found_[loop_of_[loops.back()]].loop.fit;
        fit = std::max(fit, Loop::Fit::kCallee);
      }
      if (own.blocks == nullptr) {
        // The first call may take another way, to compile. In a model, what repeats after a first layer is layers.
        const std::vector<Index>& ways = walk_[own.parent].children;
        const bool is_aside =
            ways.size() > 1 && (above.module_call != kNoIndex || 2 * own.launches <= walk_[own.parent].launches);
        if (is_aside || tuning_(walk_.site(node)) || walk_.frame(node).file.ends_with("nn/modules/container.py"))
          waiting = kNoIndex;
        has_forked |= ways.size() > 1;
        continue;
      }
      has_forked = false;
      waiting = std::min(waiting, iterated);
      for (const Index number : own.around) {
        if (walk_.block(node, number).kind != SourceBlock::Kind::kLoop) continue;
        waiting = cycle(own.unit, number);
        add_loop(loops, waiting, node, &walk_.block(node, number)).is_last =
            !is_followed && !walk_.has_loop_after(node, walk_.block(node, number).last_line);
      }
      is_followed |= walk_.has_loop_after(node, walk_.frame(node).line);
      if (!walk_.stands_alone(node)) waiting = kNoIndex;
    }
  }

  // One loop that is called from several lines within the same loop is still one.
  Loop& add_loop(std::vector<Index>& loops, Index id, Index node, const SourceBlock* written) {
    const Index outer = loops.empty() ? kNoIndex : loop_of_[loops.back()], caller = walk_[node].parent - 1;
    loops.push_back(id);
    if (loop_of_[id] != kNoIndex) return found_[loop_of_[id]].loop;
    const Index what = written != nullptr    ? 0
                       : walk_.is_leaf(node) ? ~node
                                             : sites_.tree().frame_number(walk_.site(node));
    const auto [entry, is_new] = numbers_.try_emplace({outer, written, what}, found_.size());
    loop_of_[id] = entry->second;
    if (!is_new) return found_[entry->second].loop;
    const SiteFacts& facts = sites_.facts(caller);
    const bool is_users = sites_.is_users(walk_.site(node));
    const Index shown = is_users || walk_.frame(node).kind == Frame::Kind::kPython ? walk_.site(node) : facts.line;
    Loop loop{StepSource::kStacks};
    if (shown != kNoIndex)
      loop.source = sites_.location(shown, written ? written->first_line : sites_.frame(shown).line);
    const std::string variable = written != nullptr ? variable_of(written->header) : "";
    loop.name = variable.empty() ? sites_.function(shown) : variable;
    loop.words = written != nullptr && variable.empty() ? written->header : variable;
    loop.last_line = written != nullptr ? written->last_line : sites_.frame(shown).line;
    if (loop.source) loop.fit = wanted_.fit(*loop.source, loop.last_line);
    loop.is_written = written != nullptr;
    loop.is_internal = facts.module_call != kNoIndex || facts.phase == Phase::kOptimiser || tuning_(caller);
    // Where one launch is all that repeats under a line that was not read, that line's function is what loops.
    const Frame& line = sites_.frame(facts.line);
    loop.is_librarys = !is_users && !(walk_.is_leaf(node) && line.kind == Frame::Kind::kNative &&
                                      walk_[facts.line + 1].blocks == nullptr);
    found_.push_back({std::move(loop)});
    return found_.back().loop;
  }

  // Calls from one line can share their first frames, which looks like a cycle. So unless the source shows a loop
  // around the cycle, it takes a whole stack that the iteration has had before.
  Index iterating_at(const StackWalk::Visit& visit, std::optional<Index> last_with_its_stack) const {
    const Index id = visit.cycle < iterated_by_.size() ? iterated_by_[visit.cycle] : kNoIndex;
    if (id == kNoIndex || loop_of_[id] == kNoIndex) return kNoIndex;
    const auto& [loop, spans] = found_[loop_of_[id]];
    if (id == visit.cycle && loop.is_written) return id;
    if (spans.empty()) return kNoIndex;
    const Interval iteration{sequence_.launches[spans.back().first].start, sequence_.launches[visit.launch].start};
    // Stacks name their operators otherwise while the tracer describes them.
    const auto begins_or_ends = [&](Interval one) {
      return (iteration.start < one.start && one.start <= iteration.end) ||
             (iteration.start < one.end && one.end <= iteration.end);
    };
    return last_with_its_stack >= spans.back().first || std::ranges::any_of(sequence_.untimed, begins_or_ends)
               ? id
               : kNoIndex;
  }

  void find_spans() {
    std::span<const Index> open;
    Index end = 0;  // After the last launch that was walked.
    std::vector<std::optional<Index>> last_at(sites_.tree().size());
    const auto close = [&](std::size_t from, Index at, Index iterating) {
      for (const Index id : open.subspan(from)) {
        std::vector<Span>& spans = found_[loop_of_[id]].spans;
        // A last iteration has the backward pass that follows it only if the one before it had one too.
        const bool is_followed = spans.size() > 1 && !walk_.is_walked(spans[spans.size() - 2].end - 1) &&
                                 (!spans[spans.size() - 2].is_last || spans.size() > 2);
        spans.back() = {spans.back().first, id == iterating || is_followed ? at : end, id != iterating};
        if (spans.back().end > spans.back().first) continue;
        spans.pop_back();  // It only waited.
        if (!spans.empty() && id != iterating) spans.back().is_last = true;
      }
    };
    for (const StackWalk::Visit& visit : walk_.visits()) {
      const std::vector<Index>& loops = loops_around_[visit.place];
      const Index iterating =
          iterating_at(visit, std::exchange(last_at[sequence_.place_sites[visit.place]], visit.launch));
      std::size_t kept = 0;
      while (kept < std::min(loops.size(), open.size()) && loops[kept] == open[kept] && loops[kept] != iterating)
        ++kept;
      close(kept, visit.launch, iterating);
      for (const Index id : std::span(loops).subspan(kept)) found_[loop_of_[id]].spans.push_back({visit.launch});
      open = loops;
      if (visit.place == sequence_.place(visit.launch)) end = visit.launch + 1;
    }
    close(0, sequence_.launches.size(), kNoIndex);
  }

  const SiteIndex& sites_;
  const LaunchSequence& sequence_;
  StackWalk walk_;
  StepPlace wanted_;
  SiteIndex::Within tuning_ = sites_.autotuning();
  std::vector<std::vector<Index>> loops_around_;  // By place: its cycles, outermost first.
  std::vector<Index> iterated_by_, loop_of_;  // By cycle: the one whose iteration it shows, and its place in `found_`.
  std::map<std::tuple<Index, const SourceBlock*, Index>, Index> numbers_;
  std::vector<Found> found_;
};

}  // namespace

std::vector<Loop> loops_from_stacks(const SiteIndex& sites, const LaunchSequence& sequence, const std::string& wanted) {
  return StackLoops(sites, sequence, wanted).heaviest();
}

}  // namespace hotwarp::measure
