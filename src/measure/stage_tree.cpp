#include "measure/stage_tree.hpp"

#include <algorithm>

#include "base/memo.hpp"
#include "base/text.hpp"

namespace hotwarp::measure {
namespace {

// The ranges that are open on each thread, as time moves forward.
class OpenRanges {
 public:
  explicit OpenRanges(const View& timeline) : ranges_(timeline.ranges), stacks_(timeline.threads.size()) {}

  Index innermost(std::uint16_t thread, Nanos time) {
    std::vector<Index>& stack = stacks_[thread];
    while (!stack.empty() && ranges_[stack.back()].end <= time) stack.pop_back();
    return stack.empty() ? kNoIndex : stack.back();
  }

  // The innermost range of the only thread that has one open.
  Index only_open(Nanos time) {
    std::erase_if(active_, [&](std::uint16_t thread) { return innermost(thread, time) == kNoIndex; });
    return active_.size() == 1 ? stacks_[active_.front()].back() : kNoIndex;
  }

  // Returns its parent. Ranges of different domains can overlap without nesting, so a child must lie mostly inside.
  Index open(Index range) {
    const Range& own = ranges_[range];
    const Index parent = innermost(own.thread, own.start + own.duration() / 2);
    if (stacks_[own.thread].size() < StageTree::kDeepest) stacks_[own.thread].push_back(range);
    if (parent == kNoIndex && std::count(active_.begin(), active_.end(), own.thread) == 0)
      active_.push_back(own.thread);
    return parent;
  }

 private:
  const Selection<Range>& ranges_;
  std::vector<std::vector<Index>> stacks_;
  std::vector<std::uint16_t> active_;
};

}  // namespace

StageTree::StageTree(const View& timeline) : is_inferred_(timeline.calls.size()) {
  if (timeline.ranges.empty()) return;

  stage_of_range_.reserve(timeline.ranges.size());
  parent_range_.reserve(timeline.ranges.size());
  range_of_call_.reserve(timeline.calls.size());

  OpenRanges open(timeline);
  Memo<2, Index> stage_by_parent_and_name;
  const auto open_ranges_until = [&](Nanos time) {
    for (auto next = static_cast<Index>(parent_range_.size());
         next < timeline.ranges.size() && timeline.ranges[next].start <= time; ++next) {
      parent_range_.push_back(open.open(next));
      const Index parent = stage_of_range(parent_range_.back()), name = timeline.ranges[next].name;
      stage_of_range_.push_back(stage_by_parent_and_name.get({parent, name}, [&] {
        stages_.push_back({parent, timeline.range_names[name]});
        return static_cast<Index>(stages_.size() - 1);
      }));
      ++stages_[stage_of_range_.back()].calls;
    }
  };
  bool has_borrowed = false;  // Some call was put in another thread's range.
  for (const ApiCall& call : timeline.calls) {
    open_ranges_until(call.start);
    const Index own = open.innermost(call.thread, call.start);
    is_inferred_[range_of_call_.size()] = own == kNoIndex;
    range_of_call_.push_back(own == kNoIndex ? open.only_open(call.start) : own);
    has_borrowed |= range_of_call_.back() != own;
  }
  open_ranges_until(kLatestTime);
  if (has_borrowed) keep_threads_with_ranges_to_their_own(timeline);
}

// A thread that marks its work says, by leaving a call unmarked, that it belongs to no stage. A library's stray range,
// such as NCCL's on PyTorch's backward thread, around under a tenth of the thread's calls, is no such marking.
void StageTree::keep_threads_with_ranges_to_their_own(const View& timeline) {
  constexpr std::size_t kFewestToTell = 50;
  struct Use {
    bool has_ranges = false;
    std::size_t calls = 0, marked = 0;
  };
  std::vector<Use> uses(timeline.threads.size());
  for (const Range& range : timeline.ranges) uses[range.thread].has_ranges = true;
  for (std::size_t i = 0; i < timeline.calls.size(); ++i) {
    Use& use = uses[timeline.calls[i].thread];
    ++use.calls;
    use.marked += is_inferred_[i] ? 0 : 1;
  }
  for (std::size_t i = 0; i < timeline.calls.size(); ++i) {
    const Use& use = uses[timeline.calls[i].thread];
    const bool marks_its_work = use.has_ranges && (use.calls < kFewestToTell || 10 * use.marked >= use.calls);
    if (is_inferred_[i] && marks_its_work) range_of_call_[i] = kNoIndex;
  }
}

StagePath StageTree::path_names(Index stage) const {
  std::vector<std::string> names;
  for (; stage != kNoIndex; stage = stages_[stage].parent) names.push_back(stages_[stage].name);
  std::reverse(names.begin(), names.end());
  return names;
}

}  // namespace hotwarp::measure
