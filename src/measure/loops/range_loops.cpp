#include <algorithm>
#include <map>
#include <utility>

#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "measure/communication.hpp"
#include "measure/loops/loop.hpp"

namespace hotwarp::measure {

// A framework's operator, or a call of MPI, is no iteration of a loop.
static bool is_call(const std::string& range) { return range.starts_with("aten::") || is_host_communication(range); }

std::vector<Loop> loops_from_ranges(const View& timeline, const StageTree& stages, const LaunchSequence& sequence) {
  constexpr std::size_t kMostLoops = 12;
  constexpr double kNearlyAll = 0.8;
  // A server names each step after its batch, as in "step[DECODE bs=30]".
  static const Pattern kDetails(R"(\[.+\]$|\(\d+\)|_\d+\()");
  struct Group {
    Index parent, stage;
    std::string name;
    std::size_t launches = 0, ranges = 0;
  };
  std::vector<Group> groups;
  std::vector<Index> group_of(stages.size());
  std::map<std::pair<Index, std::string>, Index> numbers;
  for (Index stage = 0; stage < stages.size(); ++stage) {
    const Index parent = stages.parent_stage(stage) == kNoIndex ? kNoIndex : group_of[stages.parent_stage(stage)];
    const std::string &whole = stages.name(stage), name = kDetails.replace_all(whole, "");
    const auto [entry, is_new] = numbers.try_emplace({parent, name}, groups.size());
    if (is_new) groups.push_back({parent, stage, whole});
    if (Group& group = groups[group_of[stage] = entry->second]; group.name != whole) group.name = name;
    groups[entry->second].ranges += stages.calls(stage);
  }
  for (const GpuOp& op : timeline.ops) {
    if (const Index stage = stages.stage_of_call(op.call); stage != kNoIndex) ++groups[group_of[stage]].launches;
  }
  std::vector<Index> repeated;
  for (auto number = static_cast<Index>(groups.size()); number-- > 0;) {
    const Group& group = groups[number];
    if (group.parent != kNoIndex) groups[group.parent].launches += group.launches;
    if (group.launches == 0 || is_call(group.name)) continue;
    if (group.ranges >= 2 || group.name == kProfilerStep) repeated.push_back(number);
  }
  std::ranges::sort(repeated, std::greater(), [&](Index one) { return std::pair(groups[one].launches, ~one); });
  repeated.resize(std::min(repeated.size(), kMostLoops));
  std::vector<Index> place(groups.size(), kNoIndex);
  std::vector<Loop> loops;
  for (const Index number : repeated) {
    place[number] = static_cast<Index>(loops.size());
    const Group& group = groups[number];
    loops.push_back({.origin = StepSource::kNvtx, .name = group.name, .words = group.name});
    loops.back().iterations.reserve(group.ranges), loops.back().marks.reserve(group.ranges);
    if (stages.calls(group.stage) == group.ranges) loops.back().stage = stages.path_names(group.stage);
  }
  std::vector<Index> parents(loops.size());
  for (Index i = 0; i < timeline.ranges.size(); ++i) {
    const Range& range = timeline.ranges[i];
    const Index at = place[group_of[stages.stage_of_range(i)]];
    // Where several threads run the stage at once, their calls are one iteration.
    if (at == kNoIndex || range.was_left_open || (!loops[at].marks.empty() && range.start < loops[at].marks.back().end))
      continue;
    std::vector<Iteration>& iterations = loops[at].iterations;
    const Index first = sequence.first_from(range.start, iterations.empty() ? 0 : iterations.back().first);
    if (std::exchange(parents[at], stages.parent_range(i)) != stages.parent_range(i) && !iterations.empty())
      iterations.back().is_last = true;
    loops[at].marks.push_back(range);
    iterations.push_back({{first, sequence.first_from(range.end, first)}});
    loops[at].launches += iterations.back().size();
  }
  std::erase_if(loops, [](const Loop& loop) {
    return loop.iterations.empty() ||
           loop.launches < kNearlyAll * (loop.iterations.back().end - loop.iterations.front().first);
  });
  for (Loop& loop : loops) {
    for (std::size_t i = 1; i < loop.iterations.size(); ++i) {
      if (!loop.iterations[i - 1].is_last) loop.iterations[i - 1].end = loop.iterations[i].first;
    }
  }
  return loops;
}

void add_loops_from_totals(const Tables& totals, std::vector<LoopStats>& loops) {
  StagePath around;
  Nanos around_ns = totals.time.span_ns.value_or(0);
  for (const StageStats& stage : totals.stages) {
    const StagePath& path = stage.path_names;
    if (stage.calls < 2U || stage.time_ns() <= around_ns / 2 || is_call(stage.name()) ||
        std::ranges::mismatch(around, path).in1 != around.end())
      continue;
    around = path;
    const std::uint64_t calls = stage.calls.value_or(0), outer_calls = loops.empty() ? 0 : loops.back().iterations;
    if (calls == outer_calls && loops.back().stage.empty()) loops.back().stage = path;
    if (calls <= outer_calls) continue;
    around_ns = stage.time_ns();
    LoopStats loop{{.name = stage.name(), .mean_ns = to_nanos(ratio(around_ns, calls))}};
    loop.origin = totals.time.basis == TimeBasis::kStageTimers ? StepSource::kTimers : StepSource::kNvtx;
    loop.iterations = calls, loop.stage = path;
    if (!loops.empty()) loop.parent = loops.size() - 1, loop.per_parent = ratio(calls, outer_calls);
    loops.push_back(std::move(loop));
  }
}

}  // namespace hotwarp::measure
