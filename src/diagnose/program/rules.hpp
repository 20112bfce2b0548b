// One rule for each cause in a program. A rule says what its change does to the schedule; the replay prices it.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/program/opportunity.hpp"
#include "diagnose/program/run.hpp"
#include "diagnose/rule_list.hpp"
#include "measure/sites/operator_uses.hpp"
#include "measure/stage_tree.hpp"

namespace hotwarp::diagnose {

// A process's timeline, squeezed to its span, and what is already known of it. It outlives the changes made from it.
struct Program : Run {
  const View& timeline;
  const measure::StageTree& stages;
  const measure::SiteIndex& sites;
  const measure::OperatorUses& operators;
  const Schedule& schedule;

  std::vector<const KernelStats*> kernels;  // For each of the timeline's kernels; null if out of scope.
  std::uint64_t steps = 0;                  // That the timeline holds, if it has been narrowed to them.
  bool can_compile = is_eager_model();

  [[gnu::always_inline]] GpuOp op(const DeviceNode& node) const { return timeline.ops[node.op]; }
  // The copy across the bus that a node is, or that it launches; otherwise null.
  const Transfer* bus_copy(const DeviceNode* node) const {
    return node != nullptr && node->engine != Engine::kCompute ? timeline.transfer(op(*node)) : nullptr;
  }
  const Transfer* bus_copy(Index host_step) const { return bus_copy(schedule.work_of(host_step)); }
  bool is_needless_copy(const DeviceNode& node) const;
  const KernelStats* kernel(const DeviceNode& node) const {
    return op(node).kind == GpuOp::Kind::kKernel ? kernels[op(node).what] : nullptr;
  }

  KernelRole role(const DeviceNode& node) const {
    return op(node).kind == GpuOp::Kind::kKernel ? KernelRole(timeline.classes[op(node).what])
                                                 : KernelRole{OperatorKind::kTransfer};
  }
  bool has(const DeviceNode& node, Trait trait) const {
    return op(node).kind == GpuOp::Kind::kKernel && timeline.classes[op(node).what].has(trait);
  }
  auto having(Trait trait) const {
    return [this, trait](const DeviceNode& node) { return has(node, trait); };
  }
  bool has_kind(OperatorKind kind) const { return std::ranges::count(timeline.classes, kind, &KernelRole::kind) > 0; }
  // Whether PyTorch runs a model in these steps, none of it compiled, and torch.compile could take it whole.
  bool is_eager_model() const;
  // Whether torch.compile would then write this kernel itself.
  bool would_compile(const DeviceNode& node) const;
  Index site(const DeviceNode& node) const { return sites.of_op(op(node)); }
  Phase phase(const DeviceNode& node) const { return sites.facts(site(node)).phase; }
  // Like the report's first line, these leave out what tracing added.
  double span_ns() const {
    return static_cast<double>(report.time.untraced_span_ns.value_or(report.time.span_ns.value_or(0)));
  }
  double idle_ns() const { return std::max(0.0, span_ns() - static_cast<double>(report.time.gpu_busy_ns.value_or(0))); }
  // "3 ms a step", or the whole of it where there are no steps.
  std::string time_phrase(double ns) const;
  // The same for a count. Before a time, which says "a step" for both, `is_alone` is false.
  std::string count_phrase(std::uint64_t count, std::string_view noun, bool is_alone = true) const;

  Interval gap_before(const HostNode& node) const {
    const Nanos end = node.call == kNoIndex ? report.time.span_ns.value_or(0) - to_nanos(schedule.tail_ns)
                                            : timeline.calls[node.call].start;
    return {end - to_nanos(node.gap_ns), end};
  }
  // The call returns as soon as it has queued its work.
  void stop_waiting(HostNode& node) const {
    if (node.wait != HostNode::Wait::kNone) node.cost_ns = schedule.typical_launch_ns;
    node.wait = HostNode::Wait::kNone;
  }
};

// Adds up what a rule finds, and where.
class Sightings {
 public:
  explicit Sightings(const Program& program)
      : program_(program), stage_ns_(program.stages.size()), site_ns_(program.sites.tree().size()) {}

  void add(Index call, double time_ns, double byte_count = 0);
  void add(const DeviceNode& node) { add(node, node.duration_ns); }
  void add(const DeviceNode& node, double time_ns, double byte_count = 0);
  void add_at(Index site, Index call, double time_ns, double byte_count = 0);
  // Gives a finding its stage and its lines. `describe` may say what happens at a site.
  // Returns how many lines there are in all.
  std::size_t locate(Finding& finding, const std::function<std::string(Index)>& describe = {}) const;

  std::uint64_t count = 0;
  double ns = 0, bytes = 0;

 private:
  // The innermost that holds most of the time.
  StagePath marked_stage() const;
  StagePath calling_stage() const;

  const Program& program_;
  std::vector<double> stage_ns_, site_ns_;
};

// "in `Trainer.train`" if a library is at work below the user's line; otherwise nothing.
std::string library_phrase(const measure::SiteIndex& sites, Index site);

// Fewer repeats than this are not a loop.
constexpr std::uint64_t kFewestRepeats = 3;

struct ProgramRule {
  int precedence;
  void (*in_timeline)(const Program& program, Opportunities& found);
  void (*in_totals)(const Run& run, Opportunities& found) = nullptr;  // Where there is no timeline.
};

}  // namespace hotwarp::diagnose
