#include "measure/views/events.hpp"

#include <algorithm>
#include <map>

#include "base/format.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::measure {
namespace {

class EventMaker {
 public:
  EventMaker(const View& timeline, const StageTree& stages, const FoundLoops& loops)
      : timeline_(timeline), stages_(stages), loops_(loops), sites_(timeline) {
    for (const LoopStats& loop : loops.loops) loop_names_.push_back(loop_label(loop));
    for (const KernelLaunch& launch : timeline.kernels) kernel_names_.push_back(kernel_name(launch));
    for (Index stage = 0; stage < stages.size(); ++stage) stage_names_.push_back(path_text(stages.path_names(stage)));
  }

  Event of_range(const Range& range) {
    Event event = begin("range", timeline_.range_names[range.name], range, range.start);
    event.thread = timeline_.threads[range.thread];
    return event;
  }

  Event of_call(Index index) {
    const ApiCall& call = timeline_.calls[index];
    Event event = begin("call", timeline_.functions[call.function].name, call, call.start);
    add_call(index, sites_.of_call(index), event);
    return event;
  }

  Event of_work(const GpuOp& op) {
    const Transfer* transfer = timeline_.transfer(op);
    const Nanos launched = op.call == kNoIndex ? op.start : timeline_.calls[op.call].start;
    Event event = transfer != nullptr               ? begin("copy", name_ = describe(transfer->kind), op, launched)
                  : op.kind == GpuOp::Kind::kKernel ? begin("kernel", kernel_names_[op.what], op, launched)
                                                    : begin("graph", name_ = strf("graph {}", op.what), op, launched);
    event.device = timeline_.streams[op.stream].device;
    event.stream = static_cast<std::int64_t>(timeline_.streams[op.stream].id);
    if (transfer != nullptr) event.bytes = static_cast<std::int64_t>(transfer->bytes);
    if (op.call != kNoIndex) add_call(op.call, sites_.of_op(op), event);
    return event;
  }

 private:
  // A loop comes after its parent, so the last that holds the moment is the innermost.
  Event begin(std::string_view kind, std::string_view name, Interval when, Nanos on_host) const {
    const ProcessId& process = timeline_.whole.process;
    Event event{process.rank, process.pid, kind, name, when.start, when.duration()};
    for (std::size_t loop = 0; loop < loops_.iterations.size(); ++loop) {
      const std::vector<TimedIteration>& all = loops_.iterations[loop];
      const auto next =
          std::ranges::partition_point(all, [&](const TimedIteration& one) { return one.host.start <= on_host; });
      if (next == all.begin() || next[-1].host.end <= on_host) continue;
      event.loop = loop_names_[loop];
      if (loops_.steps && loops_.steps->state.loop == loop)
        event.step = next - all.begin() - 1, event.is_steady = next[-1].is_steady;
    }
    return event;
  }

  void add_call(Index call, Index site, Event& event) {
    event.thread = timeline_.threads[timeline_.calls[call].thread];
    if (timeline_.calls[call].correlation != 0) event.correlation = timeline_.calls[call].correlation;
    if (const Index stage = stages_.stage_of_call(call); stage != kNoIndex) event.stage = stage_names_[stage];
    const SiteFacts& facts = sites_.facts(site);
    event.file = sites_.frame(facts.line).file;
    if (sites_.frame(facts.line).line > 0) event.line = sites_.frame(facts.line).line;
    const auto [function, is_new] = functions_.try_emplace(facts.line);
    event.function = is_new ? function->second = sites_.function(facts.line) : function->second;
    event.op = sites_.frame(facts.op).function;
    if (facts.phase != Phase::kOther) event.phase = to_string(facts.phase);
  }

  const View& timeline_;
  const StageTree& stages_;
  const FoundLoops& loops_;
  SiteIndex sites_;
  std::vector<std::string> loop_names_, kernel_names_, stage_names_;
  std::map<Index, std::string> functions_;
  std::string name_;
};

}  // namespace

void for_each_event(const View& timeline, const StageTree& stages, const FoundLoops& loops,
                    const std::function<void(const Event&)>& take) {
  EventMaker maker(timeline, stages, loops);
  for (const GpuOp& op : timeline.ops) take(maker.of_work(op));
  for (Index call = 0; call < timeline.calls.size(); ++call) take(maker.of_call(call));
  for (const Range& range : timeline.ranges) take(maker.of_range(range));
}

}  // namespace hotwarp::measure
