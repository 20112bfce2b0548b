// Stands in for the driver and CUPTI, so that the tracer can be tested without a GPU. tests/fakes/gpu.py drives it.
#include <cupti.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace {

constexpr std::size_t kSlotBytes = 256;  // Larger than any record, as a newer CUPTI's would be.
constexpr std::uint32_t kContext = 1, kDefaultStream = 7;

// With this library preloaded and $FAKE_CLOCK set, time passes only as the main thread reads it, sleeps or waits for
// the GPU. So a program's steps take the same time however busy the machine is.
const bool kHasMadeUpTime = std::getenv("FAKE_CLOCK") != nullptr;
constexpr std::uint64_t kSecond = 1'000'000'000;
std::atomic<std::uint64_t> made_up_ns = kSecond;

std::uint64_t steady_ns() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

// Each runtime function, and the driver's that it calls. A callback's id is its place here, plus one.
enum Function {
  kLaunch,
  kCopy,
  kFill,
  kGetDevice,
  kSynchronize,
  kRecord,
  kWaitEvent,
  kStart,
  kStop,
  kReplay,
  kBegin,
  kEnd
};
constexpr std::array<std::array<const char*, 2>, 12> kFunctions{{
    {"cudaLaunchKernel_v7000", "cuLaunchKernel"},
    {"cudaMemcpy_v3020", "cuMemcpyHtoD_v2"},
    {"cudaMemsetAsync_v3020", "cuMemsetD8Async"},
    {"cudaGetDevice_v3020", "cuCtxGetDevice"},
    {"cudaDeviceSynchronize_v3020", "cuCtxSynchronize"},
    {"cudaEventRecord_v3020", "cuEventRecord"},
    {"cudaEventSynchronize_v3020", "cuEventSynchronize"},
    {"cudaProfilerStart_v4000", "cuProfilerStart"},
    {"cudaProfilerStop_v4000", "cuProfilerStop"},
    {"cudaGraphLaunch_v10000", "cuGraphLaunch"},
    {"cudaStreamBeginCapture_v10000", "cuStreamBeginCapture_v2"},
    {"cudaStreamEndCapture_v10000", "cuStreamEndCapture"},
}};

struct State {
  std::recursive_mutex mutex;
  CUpti_TimestampCallbackFunc clock = steady_ns;
  CUpti_CallbackFunc callback = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::set<CUpti_ActivityKind> enabled;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks;
  std::set<std::string> strings;
  std::uint8_t* buffer = nullptr;
  std::size_t size = 0, used = 0, dropped = 0;
  bool holds_unfinished_work = false, has_endless_kernel = false;
  std::uint32_t correlation = 0;
  std::uint64_t gpu_free_ns = 0;
  std::vector<CUpti_ActivityKernel9> graph;  // The one that was captured last. Its `end`s are durations.
  int detachments = 0;
  int slow_detachments = 0;  // With the counters of unified memory on, the real one holds its caller for two seconds.
};
State& state = *new State;  // The tracer flushes at exit.

void deliver() {
  if (state.buffer != nullptr) state.complete(nullptr, 0, state.buffer, state.size, state.used);
  state.buffer = nullptr;
  state.used = 0;
  state.holds_unfinished_work = false;
}

template <class Record>
void emit(const Record& record) {
  const std::lock_guard lock(state.mutex);
  if (!state.enabled.contains(record.kind)) return;
  if (state.used + kSlotBytes > state.size) deliver();
  if (std::size_t most = 0; state.buffer == nullptr) state.request(&state.buffer, &state.size, &most);
  std::memcpy(state.buffer + state.used, &record, sizeof record);
  state.used += kSlotBytes;
}

void spin_until(std::uint64_t ns) {
  if (kHasMadeUpTime) made_up_ns = std::max(made_up_ns.load(), ns);
  // On a busy machine a yield would outlast the work by milliseconds, which reads as work that the trace lacks.
  while (steady_ns() < ns) continue;
}

void tell(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const std::lock_guard lock(state.mutex);
  if (state.callbacks.contains({domain, id})) state.callback(nullptr, domain, id, data);
}

// `act` gets the correlation id.
template <class Act>
void call(Function function, Act act, const char* symbol = nullptr, const void* arguments = nullptr) {
  std::array<std::uint64_t, 2> scratch{};
  int result = 0;
  const std::uint32_t correlation = ++state.correlation;
  const auto tell_of = [&](CUpti_ApiCallbackSite site, bool is_driver) {
    const CUpti_CallbackData data{
        site,       kFunctions.at(function).at(is_driver ? 1 : 0), arguments, &result,
        symbol,     reinterpret_cast<CUcontext>(&state),           kContext,  &scratch.at(is_driver ? 1 : 0),
        correlation};
    tell(is_driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API, function + 1, &data);
  };
  tell_of(CUPTI_API_ENTER, false);
  tell_of(CUPTI_API_ENTER, true);
  act(correlation);
  tell_of(CUPTI_API_EXIT, true);
  tell_of(CUPTI_API_EXIT, false);
}

void do_nothing(std::uint32_t /*correlation*/) {}

template <class Work>
void run_on_gpu(Work work, Function function, std::uint64_t duration_ns, const char* symbol = nullptr,
                const void* arguments = nullptr, void (*act)() = nullptr) {
  const auto queue = [&](std::uint32_t correlation) {
    if (act != nullptr) act();
    const std::lock_guard lock(state.mutex);
    work.correlationId = correlation;
    work.streamId = kDefaultStream;
    work.start = std::max(steady_ns(), state.gpu_free_ns);
    work.end = state.gpu_free_ns = work.start + duration_ns;
    if (duration_ns == 0) work.start = work.end = 0;
    emit(work);
    state.holds_unfinished_work |= duration_ns == 0;
    state.has_endless_kernel |= duration_ns == 0;
  };
  call(function, queue, symbol, arguments);
}

void describe_machine() {
  emit(CUpti_ActivityDevice5{.kind = CUPTI_ACTIVITY_KIND_DEVICE,
                             .globalMemoryBandwidth = 3'000'000'000,
                             .numThreadsPerWarp = 32,
                             .numMultiprocessors = 132,
                             .maxWarpsPerMultiprocessor = 64,
                             .computeCapabilityMajor = 9,
                             .name = "NVIDIA H100 80GB HBM3",
                             .isCudaVisible = 1});
  emit(CUpti_ActivityContext{
      .kind = CUPTI_ACTIVITY_KIND_CONTEXT, .contextId = kContext, .nullStreamId = kDefaultStream});
}

template <class Change>
CUptiResult change(Change action) {
  const std::lock_guard lock(state.mutex);
  action();
  return CUPTI_SUCCESS;
}

}  // namespace

extern "C" {

int clock_gettime(clockid_t clock, timespec* time) {
  constexpr std::uint64_t kReadingNs = 500;
  if (!kHasMadeUpTime || clock != CLOCK_MONOTONIC) return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const std::uint64_t now = made_up_ns += gettid() == getpid() ? kReadingNs : 0;
  return *time = {static_cast<time_t>(now / kSecond), static_cast<long>(now % kSecond)}, 0;
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* until, timespec* left) {
  if (!kHasMadeUpTime || clock != CLOCK_MONOTONIC || flags != TIMER_ABSTIME || gettid() != getpid())
    return syscall(SYS_clock_nanosleep, clock, flags, until, left) == 0 ? 0 : errno;
  return spin_until(until->tv_sec * kSecond + until->tv_nsec), 0;
}

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  constexpr std::uint32_t kOfCuda124 = 22, kOfCuda130 = 130001;
  return *version = std::getenv("FAKE_CUPTI_IS_OLD") != nullptr ? kOfCuda124 : kOfCuda130, CUPTI_SUCCESS;
}
CUptiResult cuptiGetTimestamp(std::uint64_t* time) { return *time = state.clock(), CUPTI_SUCCESS; }
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, std::size_t*, void*) { return CUPTI_SUCCESS; }
CUptiResult cuptiGetGraphNodeId(CUgraphNode node, std::uint64_t* id) {
  return *id = reinterpret_cast<std::uintptr_t>(node), CUPTI_SUCCESS;
}
CUptiResult cuptiGetContextId(CUcontext, std::uint32_t* id) { return *id = kContext, CUPTI_SUCCESS; }
CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, std::uint8_t, std::uint32_t* id) {
  return *id = kDefaultStream + (stream != nullptr ? 1 : 0), CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return change([&] { state.enabled.insert(kind); });
}
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return change([&] { state.enabled.erase(kind); });
}
CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
  return change([&] { state.enabled.insert(kind), describe_machine(); });
}
CUptiResult cuptiEnableCallback(std::uint32_t is_on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  return change([&] {
    is_on != 0 ? void(state.callbacks.emplace(domain, id)) : void(state.callbacks.erase({domain, id}));
  });
}
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  return change([] { state.callbacks.clear(), state.callback = nullptr; });
}
CUptiResult cuptiFinalize() {
  return change([] {
    state.callbacks.clear();
    state.callback = nullptr;
    state.slow_detachments += static_cast<int>(state.enabled.count(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER));
    state.enabled.clear();
    state.correlation = 0;
    ++state.detachments;
  });
}
CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig*, std::uint32_t) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  return state.clock = clock, CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  if (std::getenv("FAKE_CUPTI_IS_TAKEN") != nullptr || state.callback != nullptr)
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  return state.callback = callback, CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  if (id > kFunctions.size()) return CUPTI_ERROR_INVALID_PARAMETER;
  return *name = kFunctions.at(id - 1).at(domain == CUPTI_CB_DOMAIN_DRIVER_API ? 1 : 0), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  return state.request = request, state.complete = complete, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t valid_bytes, CUpti_Activity** record) {
  std::uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + kSlotBytes;
  if (next >= buffer + valid_bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  return *record = reinterpret_cast<CUpti_Activity*>(next), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, std::uint32_t, std::size_t* dropped) {
  return *dropped = state.dropped, state.dropped = 0, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flag) {
  const std::lock_guard lock(state.mutex);
  if (flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || !state.holds_unfinished_work) deliver();
  return CUPTI_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext*) { return CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent*, unsigned) { return CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }
CUresult cuCtxRecordEvent(CUcontext, CUevent) { return CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent) {
  if (state.has_endless_kernel) return CUDA_ERROR_UNKNOWN;  // As after the tracer's patience, but at once.
  if (kHasMadeUpTime) spin_until(state.gpu_free_ns);
  return steady_ns() < state.gpu_free_ns ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

void fake_start() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  if (void* tracer = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr) {
    reinterpret_cast<int (*)()>(dlsym(tracer, "InitializeInjection"))();
  }
  describe_machine();
  tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, nullptr);
}

int fake_detachments() { return state.detachments; }
int fake_slow_detachments() { return state.slow_detachments; }
int fake_is_tracing() {
  const std::lock_guard lock(state.mutex);
  return state.enabled.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ? 1 : 0;
}
int fake_is_attached() {
  const std::lock_guard lock(state.mutex);
  return state.callbacks.empty() ? fake_is_tracing() : 1;
}

void fake_show_module(int callback, const char* cubin, std::size_t bytes) {
  CUpti_ModuleResourceData module{0, bytes, cubin};
  const CUpti_ResourceData resource{.resourceDescriptor = &module};
  tell(CUPTI_CB_DOMAIN_RESOURCE, callback, &resource);
}

// A duration of 0 stands for a kernel that never ends.
void fake_launch_with(const char* name, int grid, int block, int duration_ns, const void* parameters, void (*act)()) {
  call(kGetDevice, do_nothing);
  const char* symbol = state.strings.insert(name).first->c_str();
  run_on_gpu(CUpti_ActivityKernel9{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                   .registersPerThread = 18,
                                   .gridX = grid,
                                   .gridY = 1,
                                   .gridZ = 1,
                                   .blockX = block,
                                   .blockY = 1,
                                   .blockZ = 1,
                                   .name = symbol},
             kLaunch, duration_ns, symbol, parameters, act);
}

void fake_launch(const char* name, int grid, int block, int duration_ns) {
  fake_launch_with(name, grid, block, duration_ns, nullptr, nullptr);
}

void fake_launch_graph(int duration_ns) {
  run_on_gpu(CUpti_ActivityKernel9{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = "node"}, kReplay,
             duration_ns);
}

void fake_begin_capture() { state.graph.clear(), call(kBegin, do_nothing); }
void fake_end_capture() { call(kEnd, do_nothing); }

void fake_capture(const char* name, int duration_ns) {
  state.graph.push_back({.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                         .end = static_cast<std::uint64_t>(duration_ns),
                         .streamId = kDefaultStream,
                         .name = state.strings.insert(name).first->c_str(),
                         .graphNodeId = state.graph.size() + 1});
  CUpti_GraphData node{.node = reinterpret_cast<CUgraphNode>(state.graph.size())};
  const CUpti_ResourceData resource{.resourceDescriptor = &node};
  call(kLaunch,
       [&](std::uint32_t) { tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &resource); });
}

void fake_replay() {
  call(kReplay, [](std::uint32_t correlation) {
    for (CUpti_ActivityKernel9 node : state.graph) {
      node.correlationId = correlation;
      node.start = std::max(steady_ns(), state.gpu_free_ns);
      state.gpu_free_ns = node.end += node.start;
      emit(node);
    }
  });
}

void fake_failed_launch() { call(kLaunch, do_nothing); }

void fake_upload_to(void* device, const void* host, int bytes, int duration_ns) {
  const cuMemcpyHtoD_v2_params given{reinterpret_cast<CUdeviceptr>(device), host, static_cast<std::size_t>(bytes)};
  run_on_gpu(CUpti_ActivityMemcpy5{CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                   CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, 0,
                                   static_cast<std::uint64_t>(bytes)},
             kCopy, duration_ns, nullptr, &given);
}

void fake_upload(int bytes, int duration_ns) { fake_upload_to(nullptr, nullptr, bytes, duration_ns); }

void fake_fill(int bytes, int duration_ns) {
  run_on_gpu(CUpti_ActivityMemset4{CUPTI_ACTIVITY_KIND_MEMSET, 0, static_cast<std::uint64_t>(bytes)}, kFill,
             duration_ns);
}

void fake_unified_memory(int counter, int value) {
  const std::uint64_t now = steady_ns();
  emit(CUpti_ActivityUnifiedMemoryCounter2{CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
                                           static_cast<CUpti_ActivityUnifiedMemoryCounterKind>(counter),
                                           static_cast<std::uint64_t>(value), now, now + 1000});
}

void fake_synchronize() {
  call(kSynchronize, [](std::uint32_t) { spin_until(state.gpu_free_ns); });
}

std::array<std::uint64_t, 4> event_ends_ns;
void fake_record(int event) {
  const std::array<const void*, 2> arguments{&event_ends_ns.at(event), nullptr};
  call(
      kRecord, [&](std::uint32_t) { event_ends_ns.at(event) = state.gpu_free_ns; }, nullptr, &arguments);
}
void fake_wait_for(int event) {
  const void* argument = &event_ends_ns.at(event);
  call(
      kWaitEvent, [&](std::uint32_t) { spin_until(event_ends_ns.at(event)); }, nullptr, &argument);
}

void fake_profiler(int on) { call(on != 0 ? kStart : kStop, do_nothing); }

void fake_drop(int records) { state.dropped += records; }
void fake_take_over() {
  state.clock = [] { return std::uint64_t{1}; };
}

void fake_push(const char* name) { nvtxRangePushA(name); }
void fake_pop() { nvtxRangePop(); }
int fake_range_start(const wchar_t* name) { return static_cast<int>(nvtxRangeStartW(name)); }
void fake_range_end(int id) { nvtxRangeEnd(id); }

void fake_push_in_domain(const char* domain, const char* name) {
  nvtxEventAttributes_t attributes{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(nvtxDomainCreateA(domain), name);
  nvtxDomainRangePushEx(nvtxDomainCreateA(domain), &attributes);
}
void fake_pop_in_domain(const char* domain) { nvtxDomainRangePop(nvtxDomainCreateA(domain)); }

}  // extern "C"
