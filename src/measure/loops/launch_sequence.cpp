#include "measure/loops/launch_sequence.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/format.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::measure {

namespace {

class Namer {
 public:
  Namer(const View& timeline, LaunchSequence& sequence)
      : timeline_(timeline), sequence_(sequence), of_kernel_(timeline.kernels.size(), kNoIndex) {
    of_direction_.fill(kNoIndex);
  }

  Index name_of(const GpuOp& op) {
    if (op.kind == GpuOp::Kind::kGraph) return intern(strf("(graph {})", op.what), "", kGraphWork);
    if (const Transfer* copy = timeline_.transfer(op)) {
      const Direction way = copy->kind.direction;
      Index& name = of_direction_.at(static_cast<std::size_t>(way));
      if (name != kNoIndex) return name;
      return name = intern(strf("({})", to_string(way)), "",
                           way == Direction::kHostToDevice || way == Direction::kFill ? Launch::kFills
                           : way == Direction::kDeviceToHost                          ? Launch::kReadsBack
                                                                                      : 0);
    }
    Index& name = of_kernel_[op.what];
    if (name != kNoIndex) return name;
    const KernelLaunch& launch = timeline_.kernels[op.what];
    if (const auto known = names_.find(launch.symbol())) return name = *known;
    const KernelClass& kernel = timeline_.classes[op.what];
    const int work = kernel.has(Trait::kFills) ? Launch::kFills : kernel.has(Trait::kCopies) ? 0 : Launch::kComputes;
    const bool updates = !sequence_.has_optimiser && kernel.has(Trait::kUpdatesModel);
    return name = intern(launch.symbol(), kernel_family(kernel_name(launch), kernel),
                         Launch::kKernel | work | (updates ? Launch::kUpdate : 0));
  }

  // A graph is not its first kernel, which may be a fill, and may also be launched alone.
  Index graph_starting_with(Index name) { return intern(strf("(graph from {})", name), "", kGraphWork); }
  std::uint8_t work_of(Index name) const { return work_[name]; }

 private:
  static constexpr int kGraphWork = Launch::kKernel | Launch::kComputes;

  Index intern(const std::string& name, const std::string& family, int work) {
    const Index id = names_.intern(name);
    sequence_.family_of_name.resize(names_.size(), families_.intern(family.empty() ? name : family));
    work_.resize(names_.size(), static_cast<std::uint8_t>(work));
    return id;
  }

  const View& timeline_;
  LaunchSequence& sequence_;
  StringPool names_, families_;
  std::vector<std::uint8_t> work_;
  std::vector<Index> of_kernel_;
  std::array<Index, static_cast<std::size_t>(Direction::kUnknown) + 1> of_direction_{};
};

int work_at(const SiteFacts& facts) {
  if (facts.phase == Phase::kBackward) return Launch::kBackward;
  return facts.phase == Phase::kOptimiser ? Launch::kUpdate : facts.module_call != kNoIndex ? Launch::kModel : 0;
}

// Describing operators slows only their own launches, and not the graphs that may follow them to the end of the run.
Interval slowed_part(const View& timeline, Interval detailed) {
  Nanos last_launch = detailed.start;
  bool ends_in_graphs = false;
  for (const ApiCall& call : timeline.calls) {
    if (call.start < detailed.start || call.start >= detailed.end) continue;
    if (timeline.role(call) == ApiRole::kLaunch) {
      last_launch = call.end;
      ends_in_graphs = false;
    }
    ends_in_graphs |= timeline.role(call) == ApiRole::kGraphLaunch;
  }
  return {detailed.start, ends_in_graphs ? last_launch : detailed.end};
}

}  // namespace

LaunchSequence::LaunchSequence(const View& timeline, const SiteIndex& sites)
    : pauses(timeline.whole.pauses()), untimed(pauses) {
  if (const auto& own = timeline.whole.own_tracing) {
    for (const Interval detailed : own->detailed) untimed.push_back(slowed_part(timeline, detailed));
    untimed.insert(untimed.end(), own->hooked.begin(), own->hooked.end());
  }
  has_optimiser = !sites.empty() && std::ranges::any_of(timeline.ops, [&](const GpuOp& op) {
    return sites.facts(sites.of_op(op)).phase == Phase::kOptimiser;
  });
  Namer namer(timeline, *this);
  const auto replays_a_model = sites.within(R"(/torch/cuda/graphs\.py:.*replay$)");
  const auto add = [&](Launch& launch, const GpuOp& op) {
    const Index name = namer.name_of(op);
    // A graph goes by its first kernel.
    if (launch.end == -kLatestTime || (namer.work_of(name) & ~launch.work & Launch::kKernel) != 0) launch.name = name;
    launch.end = std::max(launch.end, op.end);
    launch.gpu_ns += static_cast<float>(op.duration());
    launch.work |= namer.work_of(name) | work_at(sites.facts(sites.of_op(op)));
  };
  std::vector<Index> of_call(timeline.calls.size(), kNoIndex);
  std::size_t launched = 0;
  for (const GpuOp& op : timeline.ops) {
    if (op.call != kNoIndex && !timeline.is_migration(op))
      launched += std::exchange(of_call[op.call], 0) == kNoIndex ? 1 : 0;
  }
  if (launched == 0) {  // Some tables have no calls.
    for (const GpuOp& op : timeline.ops) {
      if (!timeline.is_migration(op)) add(launches.emplace_back(Launch{op.start, -kLatestTime}), op);
    }
    threads.resize(launches.size());
  } else {
    launches.reserve(launched);
    threads.reserve(launched);
    std::vector<bool> has_waited(timeline.threads.size());
    for (Index i = 0; i < timeline.calls.size(); ++i) {
      const ApiCall& call = timeline.calls[i];
      if (is_sync(timeline.role(call))) has_waited[call.thread] = true;
      if (of_call[i] == kNoIndex) continue;
      of_call[i] = static_cast<Index>(launches.size());
      launches.push_back({.start = call.start, .end = -kLatestTime, .follows_wait = has_waited[call.thread]});
      threads.push_back(call.thread);
      has_waited[call.thread] = false;
    }
    for (const GpuOp& op : timeline.ops) {
      if (op.call != kNoIndex && !timeline.is_migration(op)) add(launches[of_call[op.call]], op);
    }
    Memo<2, Index> numbers;
    const bool has_places = timeline.whole.own_tracing && !sites.empty();
    const auto place_of = [&](Index site, Index family) {
      return numbers.get({site, family}, [&] {
        place_sites.push_back(site);
        return static_cast<Index>(place_sites.size() - 1);
      });
    };
    for (Index i = 0; i < timeline.calls.size(); ++i) {
      const ApiCall& call = timeline.calls[i];
      const Index site = sites.of_call(i);
      const bool is_backward = sites.facts(site).phase == Phase::kBackward;
      if (has_places && of_call[i] == kNoIndex && is_sync(timeline.role(call)) && site != kNoIndex && !is_backward)
        waits.push_back({static_cast<Index>(places.size()), place_of(site, kNoIndex), call.thread});
      if (of_call[i] == kNoIndex) continue;
      Launch& launch = launches[of_call[i]];
      if (timeline.role(call) == ApiRole::kGraphLaunch) launch.name = namer.graph_starting_with(launch.name);
      if (replays_a_model(site)) launch.work |= Launch::kModel;
      if (is_backward) launch.work |= Launch::kAutograd;
      if (has_places) places.push_back(place_of(site, family(of_call[i])));
    }
  }
}

Index LaunchSequence::first_from(Nanos time, Index earliest) const {
  const auto is_before = [&](const Launch& one) { return one.start < time; };
  std::size_t end = earliest;
  for (std::size_t stride = 1; end < launches.size() && is_before(launches[end]); stride *= 2)
    end = std::min(end + stride, launches.size());
  const Launch* all = launches.data();
  return static_cast<Index>(std::partition_point(all + earliest, all + end, is_before) - all);
}

}  // namespace hotwarp::measure
