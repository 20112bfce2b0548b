#include "measure/loops/frame_times.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "measure/scope.hpp"
#include "measure/stage_tree.hpp"

namespace hotwarp::measure {
namespace {

using Stages = std::vector<const StageStats*>;

double weight(const StageStats* stage) { return static_cast<double>(stage->time_ns()); }
bool is_lighter(const StageStats* a, const StageStats* b) { return weight(a) < weight(b); }
double weight(const Stages& stages) {
  return std::accumulate(stages.begin(), stages.end(), 0.0, [](double sum, auto* one) { return sum + weight(one); });
}

bool lies_within(const StagePath& inner, const StagePath& outer) {
  return inner.size() > outer.size() && std::equal(outer.begin(), outer.end(), inner.begin());
}

// The stages from `first` on that lie within `parent` and within none of the others.
Stages outermost(const StageStats* first, const std::vector<StageStats>& stages, const StagePath& parent) {
  Stages found;
  for (const auto* stage = first; stage != stages.data() + stages.size(); ++stage) {
    if (!lies_within(stage->path_names, parent)) break;
    if (found.empty() || !lies_within(stage->path_names, found.back()->path_names)) found.push_back(stage);
  }
  return found;
}

// A chart of one colour says nothing, so a stage that takes most of the frame gives way to its children, as long as
// they account for most of it.
Stages choose_stages(Stages chosen, const std::vector<StageStats>& stages) {
  const double whole = weight(chosen);
  for (std::size_t next = 0; next < chosen.size();) {
    const StageStats* stage = chosen[next];
    const Stages children = outermost(stage + 1, stages, stage->path_names);
    const bool are_telling = chosen.size() == 1 ? !children.empty() : 2 * weight(children) > weight(stage);
    if (2 * weight(stage) > whole && are_telling) {
      chosen.erase(chosen.begin() + static_cast<std::ptrdiff_t>(next));
      chosen.insert(chosen.end(), children.begin(), children.end());
    } else {
      ++next;
    }
  }
  std::stable_sort(chosen.rbegin(), chosen.rend(), is_lighter);
  chosen.resize(std::min(chosen.size(), FrameTimes::kMostStages));
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

// Averages frames into bars.
class BarBuilder {
 public:
  BarBuilder(StageClock clock, std::string step, std::size_t frames, const Stages& stages)
      : times_{clock, std::move(step), frames, (frames + FrameTimes::kMostBars - 1) / FrameTimes::kMostBars} {
    for (const StageStats* stage : stages) times_.stages.push_back(stage->name());
    times_.bars.assign((frames - 1) / times_.frames_per_bar + 1, {std::vector<double>(stages.size())});
  }

  void add_stage(std::size_t frame, std::size_t stage, double ns) {
    bar(frame).stage_ns[stage] += ns / frames_in_bar(frame);
  }

  void add_frame(std::size_t frame, double ns) {
    bar(frame).total_ns += ns / frames_in_bar(frame);
    bar(frame).longest_ns = std::max(bar(frame).longest_ns, ns);
  }

  void finish(std::vector<FrameTimes>& all) && {
    const auto has_time = [](const FrameTimes::Bar& one) { return one.total_ns > 0; };
    if (std::any_of(times_.bars.begin(), times_.bars.end(), has_time)) all.push_back(std::move(times_));
  }

 private:
  FrameTimes::Bar& bar(std::size_t frame) { return times_.bars[frame / times_.frames_per_bar]; }
  // How many frames share its bar. The last bar may have fewer.
  double frames_in_bar(std::size_t frame) const {
    return std::min(times_.frames_per_bar, times_.frames - frame + frame % times_.frames_per_bar);
  }

  FrameTimes times_;
};

// Where each of the tree's stages stands in `wanted`, or kNoIndex.
std::vector<Index> find_in_tree(const Stages& wanted, const StageTree& tree) {
  std::vector<Index> places(tree.size(), kNoIndex);
  for (Index stage = 0; stage < tree.size(); ++stage) {
    const StagePath path = tree.path_names(stage);
    const auto found = std::find_if(wanted.begin(), wanted.end(), [&](auto* one) { return one->path_names == path; });
    if (found != wanted.end()) places[stage] = static_cast<Index>(found - wanted.begin());
  }
  return places;
}

// By range, children included.
std::vector<double> launched_ns(const View& timeline, const StageTree& tree) {
  std::vector<double> sums(timeline.ranges.size());
  for (const GpuOp& op : timeline.ops) {
    if (const Index range = tree.range_of_call(op.call); range != kNoIndex) sums[range] += op.duration();
  }
  for (auto range = static_cast<Index>(sums.size()); range-- > 0;) {
    if (tree.parent_range(range) != kNoIndex) sums[tree.parent_range(range)] += sums[range];
  }
  return sums;
}

}  // namespace

std::vector<FrameTimes> frame_times(const View& timeline, const StageTree& tree, const Scope& scope,
                                    const std::vector<StageStats>& stages) {
  const StageStats* step = nullptr;
  for (const StageStats& stage : stages) step = stage.spread && (!step || is_lighter(step, &stage)) ? &stage : step;
  if (step == nullptr) return {};
  const Stages chosen = choose_stages({step}, stages);
  const std::vector<Index> as_step = find_in_tree({step}, tree), as_part = find_in_tree(chosen, tree);

  std::vector<Index> frame_of(timeline.ranges.size(), kNoIndex);
  Index frames = 0;
  for (Index range = 0; range < frame_of.size(); ++range) {
    if (as_step[tree.stage_of_range(range)] != kNoIndex) {
      frame_of[range] = frames++;
    } else if (tree.parent_range(range) != kNoIndex) {
      frame_of[range] = frame_of[tree.parent_range(range)];
    }
  }
  if (frames < 2) return {};

  std::vector<FrameTimes> all;
  const auto measure = [&](StageClock clock, const auto& time_of) {
    BarBuilder bars(clock, step->name(), frames, chosen);
    for (Index range = 0; range < frame_of.size(); ++range) {
      const Index stage = tree.stage_of_range(range);
      if (as_step[stage] != kNoIndex) bars.add_frame(frame_of[range], time_of(range));
      if (as_part[stage] != kNoIndex) bars.add_stage(frame_of[range], as_part[stage], time_of(range));
    }
    std::move(bars).finish(all);
  };
  measure(StageClock::kGpu, [gpu_ns = launched_ns(timeline, tree)](Index range) { return gpu_ns[range]; });
  measure(StageClock::kHost, [&](Index range) -> double {
    return scope.range_instances > 0 ? scope.host.within(timeline.ranges[range]) : timeline.ranges[range].duration();
  });
  return all;
}

std::vector<FrameTimes> frame_times(const StageTimers& timers, const std::vector<StageStats>& stages) {
  if (timers.frames < 2 || stages.empty()) return {};
  const Stages roots = outermost(stages.data(), stages, {}), chosen = choose_stages(roots, stages);
  BarBuilder bars(StageClock::kHost, "frame", timers.frames, chosen);
  std::map<StagePath, const StageTimers::Stage*> timed;
  for (const StageTimers::Stage& stage : timers.stages) timed[stage.path] = &stage;
  const auto for_each_frame = [&](const StageStats* stats, const auto& add) {
    const StageTimers::Stage* stage = timed[stats->path_names];
    for (std::size_t i = 0; stage != nullptr && i < stage->frame_ns.size(); ++i)
      add(stage->frame_indexes[i], static_cast<double>(stage->frame_ns[i]));
  };
  std::vector<double> totals(timers.frames);
  for (const StageStats* root : roots) for_each_frame(root, [&](std::size_t frame, double ns) { totals[frame] += ns; });
  for (std::size_t frame = 0; frame < timers.frames; ++frame) bars.add_frame(frame, totals[frame]);
  for (std::size_t part = 0; part < chosen.size(); ++part)
    for_each_frame(chosen[part], [&](std::size_t frame, double ns) { bars.add_stage(frame, part, ns); });
  std::vector<FrameTimes> all;
  std::move(bars).finish(all);
  return all;
}

FrameTimes step_times(const std::vector<Iteration>& iterations) {
  const StageStats work{{"GPU work"}};
  BarBuilder bars(StageClock::kStep, "step", iterations.size(), {&work});
  for (std::size_t i = 0; i < iterations.size(); ++i) {
    bars.add_frame(i, iterations[i].ns);
    bars.add_stage(i, 0, std::min(iterations[i].gpu_ns, iterations[i].ns));
  }
  std::vector<FrameTimes> all;
  std::move(bars).finish(all);
  return std::move(all.front());
}

}  // namespace hotwarp::measure
