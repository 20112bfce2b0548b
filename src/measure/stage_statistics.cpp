#include "measure/stage_statistics.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/statistics.hpp"
#include "measure/stages.hpp"

namespace hotwarp::measure {
namespace {

// The two are summed side by side, so each has its own memory.
struct HostTotals {
  std::vector<Nanos> each_ns;  // For each call.
  Nanos sum_ns = 0, idle_ns = 0;
};
struct GpuTotals {
  std::vector<Nanos> each_ns;
  Nanos sum_ns = 0, inferred_ns = 0, communication_ns = 0;
};

class StageSums {
 public:
  StageSums(const View& timeline, const Scope& scope, const StageTree& tree, const Communicators& communicators)
      : timeline_(timeline), tree_(tree), host_(tree.size()), gpu_(tree.size()), children_(tree.size() + 1) {
    for (Index stage = 0; stage < tree.size(); ++stage) {
      children_[std::min<std::size_t>(tree.parent_stage(stage), tree.size())].push_back(stage);
      host_[stage].each_ns.reserve(tree.calls(stage));
      gpu_[stage].each_ns.reserve(tree.calls(stage));
    }
    run_together({[&] { sum_host_times(scope, communicators); }, [&] { sum_gpu_times(communicators); }});
  }

  std::vector<StageStats> list() && {
    list_children(children_.back());
    for_each_in_order(repeated_.size(), [&](std::size_t index) {
      const auto [place, stage] = repeated_[index];
      Spread& spread = listed_[place].spread.emplace(spread_of(host_[stage].each_ns));
      spread.median_gpu_ns = to_nanos(quantile(gpu_[stage].each_ns, 0.5));
      return InOrder();
    });
    return std::move(listed_);
  }

 private:
  void sum_host_times(const Scope& scope, const Communicators& communicators) {
    TimeSet active = busy_times(timeline_);
    if (communicators.on_host().duration() > 0) active = active + communicators.on_host();
    TimeSet::Cursor in_active(active), in_span(scope.span), in_host(scope.host);
    for (Index range = 0; range < timeline_.ranges.size(); ++range) {
      HostTotals& stage = host_[tree_.stage_of_range(range)];
      const Interval when = timeline_.ranges[range];
      stage.sum_ns += stage.each_ns.emplace_back(scope.range_instances > 0 ? in_host.within(when) : when.duration());
      stage.idle_ns += in_span.within(when) - in_active.within(when);
    }
  }

  void sum_gpu_times(const Communicators& communicators) {
    std::vector<Nanos> of_range(timeline_.ranges.size());
    for (const GpuOp& op : timeline_.ops) {
      const Index range = tree_.range_of_call(op.call);
      if (range == kNoIndex) continue;
      of_range[range] += op.duration();
      if (tree_.is_inferred(op.call)) gpu_[tree_.stage_of_range(range)].inferred_ns += op.duration();
      if (communicators.includes(op)) gpu_[tree_.stage_of_range(range)].communication_ns += op.duration();
    }
    // Children come after their parents, among ranges and among stages, so one pass backwards carries sums upward.
    for (auto range = static_cast<Index>(of_range.size()); range-- > 0;) {
      if (tree_.parent_range(range) != kNoIndex) of_range[tree_.parent_range(range)] += of_range[range];
      GpuTotals& stage = gpu_[tree_.stage_of_range(range)];
      stage.sum_ns += stage.each_ns.emplace_back(of_range[range]);
    }
    for (auto stage = static_cast<Index>(tree_.size()); stage-- > 0;) {
      const Index parent = tree_.parent_stage(stage);
      if (parent == kNoIndex) continue;
      gpu_[parent].inferred_ns += gpu_[stage].inferred_ns;
      gpu_[parent].communication_ns += gpu_[stage].communication_ns;
    }
  }

  StageStats figures_of(Index stage) const {
    return {.calls = tree_.calls(stage),
            .host_ns = host_[stage].sum_ns,
            .gpu_ns = gpu_[stage].sum_ns,
            .inferred_gpu_ns = gpu_[stage].inferred_ns,
            .communication_ns = gpu_[stage].communication_ns,
            .idle_ns = host_[stage].idle_ns};
  }

  void list_children(std::vector<Index> children) {
    const auto weight = [&](Index stage) { return std::pair(-host_[stage].sum_ns - gpu_[stage].sum_ns, stage); };
    std::sort(children.begin(), children.end(), [&](Index a, Index b) { return weight(a) < weight(b); });
    const auto folded = children.begin() + static_cast<std::ptrdiff_t>(std::min(children.size(), kMostChildren));
    std::sort(children.begin(), folded);

    for (auto child = children.begin(); child != folded; ++child) {
      if (tree_.calls(*child) > 1) repeated_.emplace_back(listed_.size(), *child);
      listed_.emplace_back(figures_of(*child)).path_names = tree_.path_names(*child);
      list_children(children_[*child]);
    }
    if (folded == children.end()) return;
    StageStats& other = listed_.emplace_back(StageStats{tree_.path_names(*folded)});
    other.path_names.back() = "(other)";
    std::for_each(folded, children.end(), [&](Index child) { add_stage(other, figures_of(child)); });
  }

  const View& timeline_;
  const StageTree& tree_;
  std::vector<HostTotals> host_;  // By stage, as are the next two.
  std::vector<GpuTotals> gpu_;
  std::vector<std::vector<Index>> children_;  // The last entry lists the outermost stages.
  std::vector<StageStats> listed_;
  std::vector<std::pair<std::size_t, Index>> repeated_;  // A place in `listed_`, and its stage.
};

}  // namespace

std::vector<StageStats> stage_statistics(const View& timeline, const Scope& scope, const StageTree& tree,
                                         const Communicators& communicators) {
  return timeline.ranges.empty() ? std::vector<StageStats>() : StageSums(timeline, scope, tree, communicators).list();
}

}  // namespace hotwarp::measure
