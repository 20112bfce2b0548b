// CUPTI calls back with its own locks held, so a callback never waits for a lock under which we call CUPTI.
#include "inject/tracer/attachment.hpp"

#include <atomic>
#include <ctime>
#include <mutex>

#include "inject/tracer/calls.hpp"
#include "inject/tracer/cupti/buffers.hpp"
#include "inject/tracer/cupti/cupti_choice.hpp"
#include "inject/tracer/cupti/drain.hpp"
#include "inject/tracer/cupti/other_profilers.hpp"
#include "inject/tracer/cupti/record_kinds.hpp"
#include "inject/tracer/pytorch_detail.hpp"
#include "inject/tracer/recording/recorder.hpp"
#include "inject/tracer/recording/textures.hpp"
#include "inject/tracer/stacks/sampler.hpp"
#include "inject/tracer/trace_file.hpp"

namespace hotwarp::trace {
namespace {

enum class State {
  kDetached,
  kTracing,
  kReleasing,  // A thread of ours is turning the counters of unified memory off.
  kLeaving,    // CUPTI can be detached only as one of the program's calls returns, so we wait for one.
  kStuck,      // That cannot be done.
  kTiming,
  kLetGo,  // For good: the process is ending, or another profiler has CUPTI.
};

// A full queue holds about a thousand launches, and few kernels take ten milliseconds.
constexpr std::uint64_t kLongestDrainNs = 10'000'000'000;
constexpr const char* kSteppedAside =
    "The program started a profiler of its own. CUPTI serves one at a time, so hotwarp stepped aside, and its trace "
    "ends there. Turn that profiler off for a whole trace.";

std::mutex control;  // Held by whoever changes the state or flushes.
std::atomic<State> state = State::kDetached;
Order wanted;
CUpti_SubscriberHandle subscriber = nullptr;
std::atomic<bool> has_unified_memory = false, has_stepped_aside = false, has_launched = false,
                  has_launched_graph = false;
bool shows_launched_code = false;
std::uint64_t started_ns = 0;
std::atomic<std::uint64_t> leaving_since_ns = 0;
std::uint64_t first_try_ns = 0, last_try_ns = 0;  // To detach.
std::vector<ApiFunction>*runtime_functions = nullptr, *driver_functions = nullptr;

bool has_records() { return state == State::kTracing || state == State::kLeaving || state == State::kStuck; }

void end_recording() {
  if (stop_recording_calls()) record([](Encoder& out) { out.write(Tag::kDetach, now_ns()); });
}

// A program that must not be held is asked again at later calls, mostly where it has just waited for the GPU itself.
bool is_drained(const ApiFunction& returning) {
  constexpr std::uint64_t kMomentNs = 1'000'000, kBetweenLaunchesNs = 100'000'000;
  const std::uint64_t asked_ns = now_ns();
  if (!wanted.may_hold && !returning.waits && asked_ns - last_try_ns < kBetweenLaunchesNs) return false;
  if (drain_contexts(wanted.may_hold ? kLongestDrainNs : kMomentNs)) return true;
  last_try_ns = asked_ns;
  if (first_try_ns == 0) first_try_ns = asked_ns;
  if (wanted.may_hold || asked_ns - first_try_ns > kLongestDrainNs) state = State::kStuck;
  if (is_recording_calls())
    record([&](Encoder& out) { out.write(Tag::kOverhead, Span{asked_ns, now_ns()}, thread_id(), false); });
  return false;
}

// Only finalising takes CUPTI's cost away again; turning its records off leaves half. NVIDIA vouches for it only here,
// where a call returns.
void detach(const ApiFunction& returning) {
  const std::unique_lock lock(control, std::try_to_lock);
  const std::uint64_t asked_ns = now_ns();
  if (!lock || state != State::kLeaving) return;
  // A graph that goes on being launched while the records are turned off fails at its first launch after finalising.
  if (has_launched_graph && !wanted.may_hold) return void(state = State::kStuck);
  if (is_capturing_graph() || is_recorder_busy() || !is_drained(returning)) return;
  if (stop_recording_calls()) record([&](Encoder& out) { out.write(Tag::kDetach, asked_ns); });
  cupti.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (wanted.mode != Mode::kTime) TraceFile::instance().end();
  if (wanted.mode == Mode::kFinish) return void(state = State::kStuck);
  state = State::kDetached;
  cupti.finalize();
  forget_textures(nullptr), forget_contexts();
  has_unified_memory = false;
}

// Turning the counters of unified memory off takes two seconds, and the rest of finalising two milliseconds. So for a
// program that must not be held, the trace ends now, and a thread of ours does that part first.
void begin_leaving() {
  leaving_since_ns = now_ns();
  first_try_ns = 0;
  if (!cupti.can_detach || wanted.may_hold) return void(state = cupti.can_detach ? State::kLeaving : State::kStuck);
  end_recording();
  set_work_records(false);
  state = State::kReleasing;
  const bool has_started = start_in_background([] {
    if (has_unified_memory.exchange(false)) disable_unified_memory_records();
    leaving_since_ns = now_ns();
    State releasing = State::kReleasing;
    state.compare_exchange_strong(releasing, State::kLeaving);
  });
  if (!has_started) state = State::kStuck;
}

void on_special_call(Purpose purpose, const CUpti_CallbackData& call) {
  // A program that starts the profiler again and again marks kernels in its loop. Leaving out what lies between would
  // give a step that never ran, so its later stops are not heeded.
  constexpr int kMostStops = 3;
  static std::atomic<int> stops = 0;
  static std::atomic<bool> is_stopped = false, has_told_of_managed_memory = false;
  const bool is_entering = call.callbackSite == CUPTI_API_ENTER;
  if (purpose == Purpose::kProfilerStart && !is_entering) {
    if (is_stopped.exchange(false) && is_recording_calls()) set_work_records(true);
    record([&](Encoder& out) {
      out.write(Tag::kProfilerStart, Time{now_ns()}, Correlation{call.correlationId}, thread_id());
    });
  } else if (purpose == Purpose::kProfilerStop && is_entering && stops < kMostStops && !is_stopped.exchange(true)) {
    ++stops;
    record([](Encoder& out) { out.write(Tag::kProfilerStop, Time{now_ns()}); });
    set_work_records(false);
  } else if (purpose == Purpose::kManagedMemory && !has_unified_memory && is_recording_calls() &&
             !has_told_of_managed_memory.exchange(true)) {
    record_problem("The program uses managed memory, but CUPTI cannot trace its page migrations on this system.");
  } else if (purpose == Purpose::kReset && is_entering) {
    cupti.flush_all(0);
  }
}

void on_resource(CUpti_CallbackId id, const CUpti_ResourceData* resource) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
    return forget_textures(resource->context), forget_context(resource->context);
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED || id == CUPTI_CBID_RESOURCE_MODULE_PROFILED) {
    const auto& module = *static_cast<const CUpti_ModuleResourceData*>(resource->resourceDescriptor);
    return id == CUPTI_CBID_RESOURCE_MODULE_LOADED ? on_module_loaded(module) : on_module_launched(module);
  }
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED || id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
    return record_graph_node(*static_cast<const CUpti_GraphData*>(resource->resourceDescriptor),
                             id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
  }
  if (!has_unified_memory && state == State::kTracing) has_unified_memory = enable_unified_memory_records();
  if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) {
    record([](Encoder& out) { out.write(Tag::kOverhead, Span{started_ns, now_ns()}, thread_id(), true); });
  } else {
    record([](Encoder& out) { out.write(Tag::kNewContext, Time{now_ns()}, thread_id()); });
  }
}

void CUPTIAPI on_callback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const State now = state;
  if (now == State::kDetached || now == State::kLetGo) return;
  guarded([&] {
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) return on_resource(id, static_cast<const CUpti_ResourceData*>(data));
    if (is_inside_recorder) return;
    const ApiFunction& function = (domain == CUPTI_CB_DOMAIN_DRIVER_API ? driver_functions : runtime_functions)->at(id);
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    if (function.purpose == Purpose::kGraphLaunch) has_launched_graph = true;
    if (function.launches() && !has_launched.load(std::memory_order_relaxed) && !has_launched.exchange(true))
      mark_first_launch();
    if (now == State::kTiming) return record_untraced_call(function, call);
    on_special_call(function.purpose, call);
    if (function.purpose == Purpose::kProfilerStart || function.purpose == Purpose::kProfilerStop) return;
    const bool has_returned = record_call(function, call);
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && may_record()) on_driver_call(function, call);
    if (has_returned && now == State::kLeaving && (function.launches() || function.waits)) detach(function);
  });
}

template <class Wanted>
void enable_callbacks(CUpti_CallbackDomain domain, const std::vector<ApiFunction>& functions, Wanted is_wanted) {
  for (CUpti_CallbackId id = 0; id < functions.size(); ++id) {
    if (is_wanted(functions[id])) cupti.enable_callback(1, subscriber, domain, id);
  }
}

CUptiResult subscribe() {
  const CUptiResult result = cupti.subscribe(&subscriber, on_callback, nullptr);
  shows_launched_code = false;
  if (driver_functions == nullptr) {
    runtime_functions = new std::vector(list_functions(CUPTI_CB_DOMAIN_RUNTIME_API));
    driver_functions = new std::vector(list_functions(CUPTI_CB_DOMAIN_DRIVER_API));
  }
  return result;
}

// It is one more callback for each launch, so it is on only while some are awaited.
void show_launched_code(bool shows) {
  if (std::exchange(shows_launched_code, shows) != shows)
    cupti.enable_callback(shows ? 1 : 0, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_PROFILED);
}

// Nothing that is stuck elsewhere may hold the program up for good.
std::unique_lock<std::mutex> take_control() {
  std::unique_lock lock(control, std::defer_lock);
  for (int waited_ms = 0; waited_ms < 5000 && (state == State::kReleasing || !lock.try_lock()); ++waited_ms)
    sleep_ms(1);
  return lock;
}

// Leaves CUPTI to the program's own profiler, with the clock and the thread ids that it has by default.
void step_aside() {
  if (state == State::kLetGo) return;
  const auto lock = take_control();
  end_detail();
  if (has_records()) {
    end_recording();
    record_problem(kSteppedAside);
    if (!is_capturing_graph()) drain_contexts(wanted.may_hold ? kLongestDrainNs : 0);
    set_work_records(false);
    disable_machine_records();
    cupti.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    cupti.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
    cupti.register_clock([] { return now_ns(CLOCK_REALTIME); });
  }
  const State before = state.exchange(State::kLetGo);
  if (before != State::kDetached && before != State::kLetGo) cupti.unsubscribe(subscriber);
  has_stepped_aside = true;
  TraceFile::instance().end();
}

CUptiResult enable_tracing() {
  if (const CUptiResult result = state == State::kDetached ? subscribe() : CUPTI_SUCCESS; result != CUPTI_SUCCESS)
    return result;
  watch_for_other_profilers(step_aside);
  const bool records = may_record();  // Its first call takes the loader's lock, so no callback may make it.
  cupti.register_clock(now_ns);
  cupti.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  register_buffers();
  state = State::kTracing;
  const auto is_traced = [](const ApiFunction& function) { return function.purpose != Purpose::kUntraced; };
  enable_callbacks(CUPTI_CB_DOMAIN_RUNTIME_API, *runtime_functions, is_traced);
  enable_callbacks(CUPTI_CB_DOMAIN_DRIVER_API, *driver_functions, is_traced);
  for (const auto id : {CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                        CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                        CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED}) {
    cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  }
  if (records) cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
  return set_work_records(true);
}

// Returns why tracing could not start, or nothing.
std::string attach(bool is_late) {
  started_ns = now_ns();
  if (!load_cupti())
    return "No CUPTI library that suits the driver was found. " + cupti_remedy(cupti.driver.version / 1000);
  const std::string lost_detail = CallSites::prepare();
  record([&](Encoder& out) {
    out.write(Tag::kCupti, cupti.version, cupti.driver.version, cupti.can_detach);
    if (!lost_detail.empty()) out.write_text(Tag::kNoSites, lost_detail);
    out.restart_correlations();
  });
  const CUptiResult result = enable_tracing();
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    return "Another profiler or a debugger is using CUPTI. Run the program without it.";
  if (result != CUPTI_SUCCESS) {
    state = State::kLetGo;
    return "CUPTI refused to trace (error " + std::to_string(result) +
           "). It may be too new for the driver or too old for the GPU: set HOTWARP_CUPTI to another libcupti.so.";
  }
  enable_machine_records(is_late);
  if (is_late) {
    has_unified_memory = enable_unified_memory_records();
    std::size_t dropped = 0;
    cupti.get_dropped_records(nullptr, 0, &dropped);  // What it had no buffer for while it was attaching.
    record([](Encoder& out) { out.write(Tag::kAttach, now_ns()); });
  }
  start_recording_calls();
  start_sampling();
  return {};
}

void start_timing() {
  if (subscribe() != CUPTI_SUCCESS) return;
  state = State::kTiming;
  enable_callbacks(CUPTI_CB_DOMAIN_DRIVER_API, *driver_functions,
                   [](const ApiFunction& function) { return function.launches() || function.waits; });
}

// A profiler whose first call we missed takes CUPTI's buffers without asking. Its own clock gives it away.
bool was_taken_over() {
  const std::uint64_t before = now_ns();
  std::uint64_t theirs = 0;
  if (cupti.get_timestamp(&theirs) != CUPTI_SUCCESS || (theirs >= before && theirs <= now_ns())) return false;
  state = State::kLetGo;
  record_problem("Another profiler in the program took CUPTI over, so the trace ends early. Turn that profiler off.");
  return true;
}

// A plain flush holds back buffers with unfinished work. A forced one gives that work up, so it is for the end.
void go_to_sleep() {
  constexpr std::uint64_t kIdleNs = 1'000'000'000;  // A program that makes no call for this long may never make one.
  if (state == State::kLeaving && now_ns() - leaving_since_ns < kIdleNs) return;
  if (has_records() && TraceFile::instance().window() != 0) {
    end_recording();
    cupti.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  }
  stop_recording_calls();
  TraceFile::instance().end();
  if (wanted.mode == Mode::kFinish || (state != State::kStuck && state != State::kTiming)) return;
  if (state.exchange(State::kDetached) == State::kStuck) set_work_records(false);
  cupti.unsubscribe(subscriber);
}

}  // namespace

void go_towards(const Order& order, bool is_late) {
  const std::unique_lock lock(control, std::try_to_lock);
  if (!lock) return;
  wanted = order;
  const Mode mode = order.mode;
  if (has_records() && is_recording_calls() && !was_taken_over()) cupti.flush_all(0);
  if (mode != Mode::kTrace && state == State::kTracing) begin_leaving();
  if (state == State::kTracing) show_launched_code(awaits_launches());
  if (state == State::kReleasing) return;
  if (mode == Mode::kSleep || mode == Mode::kFinish) return go_to_sleep();
  if (has_stepped_aside) return record_problem(kSteppedAside), TraceFile::instance().end();
  if (state == State::kLetGo) return;
  if (mode == Mode::kTime) return state == State::kDetached && cupti.can_detach ? start_timing() : void();
  if (is_recording_calls()) {
    state = State::kTracing;
  } else if (const std::string problem = attach(is_late); !problem.empty()) {
    record_problem(problem);
    TraceFile::instance().end();
  }
}

// The driver must not be torn down under a flush in the background. If a signal handler is ending the program from
// inside one of CUPTI's callbacks, CUPTI may hold locks of its own, and is left alone.
void let_go() {
  TraceFile::instance().abandon_if_interrupted();
  const bool was_interrupted = entries_under_way > 1;
  const auto lock = take_control();
  if (lock && !was_interrupted && has_records() && !was_taken_over()) cupti.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  state = State::kLetGo;
}

}  // namespace hotwarp::trace
