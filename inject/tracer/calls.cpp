#include "inject/tracer/calls.hpp"

#include <atomic>

#include "inject/tracer/cupti/drain.hpp"
#include "inject/tracer/pytorch_detail.hpp"
#include "inject/tracer/stacks/sampler.hpp"
#include "inject/tracer/trace_file.hpp"

namespace hotwarp::trace {
namespace {

std::atomic<std::uint32_t> epoch = 0;  // Odd while calls are recorded.
std::atomic<int> open_captures = 0;

// The call that the program made. The runtime makes it in turn to the driver.
struct OuterCall {
  const ApiFunction* function = nullptr;
  std::uint32_t epoch = 0, correlation = 0;
  std::uint64_t site = 0;
  // Its start, and that of the call within it. CUPTI offers room for these, but loses its place if a callback is
  // enabled in mid-call.
  std::uint64_t start_ns = 0, inner_start_ns = 0;
  const ApiFunction* inner = nullptr;
  std::uint64_t end_ns = 0;  // If it is taken to have ended early.
};
thread_local OuterCall outer;

struct SyncTarget {
  std::uint32_t context = 0, stream_plus_one = 0, event_plus_one = 0;
};

// In the runtime and the driver alike, these functions begin with the handles.
std::optional<SyncTarget> target_of(const ApiFunction& function, const CUpti_CallbackData& call) {
  const auto argument = [&](int place) { return field<CUstream>(call.functionParams, place * sizeof(void*)); };
  const auto target = [&](std::optional<int> stream, std::optional<int> event) {
    SyncTarget found;
    cupti.get_context_id(call.context, &found.context);
    if (std::uint32_t id = 0; stream && cupti.get_stream_id(call.context, argument(*stream),
                                                            function.has_stream_per_thread, &id) == CUPTI_SUCCESS)
      found.stream_plus_one = id + 1;
    if (event) found.event_plus_one = 1 + (mix(0, argument(*event)) >> 33U);
    return found;
  };
  switch (function.purpose) {
    case Purpose::kStreamSync:
      return target(0, std::nullopt);
    case Purpose::kEventSync:
      return target(std::nullopt, 0);
    case Purpose::kEventRecord:
      return target(1, 0);
    case Purpose::kStreamWaitEvent:
      return target(0, 1);
    default:
      return std::nullopt;
  }
}

void write_call(const ApiFunction& function, const CUpti_CallbackData& call, bool is_outer) {
  const Span when{is_outer ? outer.start_ns : outer.inner_start_ns,
                  is_outer && outer.end_ns != 0 ? outer.end_ns : now_ns()};
  const bool has_target = is_outer && call.context != nullptr && function.purpose != Purpose::kOther &&
                          call.functionReturnValue != nullptr && field<int>(call.functionReturnValue, 0) == 0;
  const auto target = has_target ? target_of(function, call) : std::nullopt;
  record([&](Encoder& out) {
    if (outer.epoch != epoch || outer.epoch % 2 == 0) return;
    const Correlation correlation{call.correlationId};
    out.write(Tag::kCall, when, correlation, thread_id(), out.text(function.name), is_outer ? outer.site : 0);
    if (target)
      out.write(Tag::kSyncTarget, correlation, target->context, target->stream_plus_one, target->event_plus_one);
  });
}

}  // namespace

void start_recording_calls() {
  open_captures = 0;
  ++epoch;
}

bool stop_recording_calls() { return is_recording_calls() && ++epoch != 0; }

bool is_recording_calls() { return epoch % 2 == 1; }

bool record_call(const ApiFunction& function, const CUpti_CallbackData& call) {
  const bool is_entering = call.callbackSite == CUPTI_API_ENTER;
  if (outer.epoch != epoch) outer = {.epoch = epoch};
  if (is_entering && outer.function == nullptr) {
    outer = {&function, outer.epoch, call.correlationId};
    if (function.has_site()) note_call_start();
    if (function.has_site() && is_recording_calls())
      TraceFile::instance().record_with_sites([](Encoder& out, CallSites& sites) { outer.site = sites.here(out); });
    if (function.purpose == Purpose::kBeginCapture) ++open_captures;
  }
  const bool is_outer = outer.function == &function;
  // What the runtime only passes on says nothing new. Loading code or making a context does.
  const bool is_passed_on = function.purpose != Purpose::kOther && call.correlationId == outer.correlation;
  if (outer.function == nullptr || (!is_outer && is_passed_on)) return false;
  if (is_entering && !is_outer) outer.inner = &function;
  if (is_entering) (is_outer ? outer.start_ns : outer.inner_start_ns) = now_ns();
  if (is_entering || (!is_outer && outer.inner != &function)) return false;
  write_call(function, call, is_outer);
  if (!is_outer) return false;
  outer.function = nullptr;
  if (function.launches() && open_captures == 0) count_launch_for_detail();
  if (function.purpose == Purpose::kBeginCapture) begin_detail_of_graph();
  if (function.purpose == Purpose::kEndCapture && open_captures > 0) --open_captures;
  if (function.has_site()) note_context(call.context), note_call_end();
  return true;
}

void restart_call() { outer.start_ns = now_ns(); }

void end_call() { outer.end_ns = now_ns(); }

void record_untraced_call(const ApiFunction& function, const CUpti_CallbackData& call) {
  if (call.callbackSite != CUPTI_API_ENTER) return;
  const UntracedCall kind = function.waits                         ? UntracedCall::kWait
                            : function.purpose == Purpose::kLaunch ? UntracedCall::kKernel
                                                                   : UntracedCall::kGraph;
  const char* name = kind == UntracedCall::kKernel && call.symbolName != nullptr ? call.symbolName : "";
  record([&](Encoder& out) { out.untraced_call(now_ns(), kind, out.text(name)); });
}

void record_graph_node(const CUpti_GraphData& graph, bool is_copy) {
  std::uint64_t node = 0, original = 0;
  cupti.get_node_id(graph.node, &node);
  if (is_copy) cupti.get_node_id(graph.originalNode, &original);
  TraceFile::instance().record_with_sites([&](Encoder& out, CallSites& sites) {
    out.write(Tag::kGraphNode, node, original, is_copy ? 0 : sites.here(out), thread_id());
  });
}

bool is_capturing_graph() { return open_captures > 0; }

}  // namespace hotwarp::trace
