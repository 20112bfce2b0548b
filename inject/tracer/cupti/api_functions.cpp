#include "inject/tracer/cupti/api_functions.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

namespace hotwarp::trace {
namespace {

// Queries that return at once. Frameworks make ten for each launch, and tracing one costs more than it takes.
bool is_trivial(std::string_view name) {
  const std::initializer_list<std::string_view> trivial = {
      "cudaGetDevice", "cudaGetDeviceCount", "cudaGetLastError", "cudaPeekAtLastError", "cudaGetErrorString",
      "cudaGetErrorName", "cudaDeviceGetAttribute", "cudaStreamGetPriority", "cudaStreamGetFlags",
      "cudaStreamIsCapturing", "cudaStreamGetCaptureInfo", "cudaThreadExchangeStreamCaptureMode",
      "cudaDeviceGetStreamPriorityRange", "cudaPointerGetAttributes", "cudaDriverGetVersion", "cudaRuntimeGetVersion",
      "cudaGetDriverEntryPoint", "cudaGetDriverEntryPointByVersion", "cuGetProcAddress", "cuGetExportTable",
      "cuDriverGetVersion", "cuCtxGetCurrent", "cuCtxSetCurrent", "cuCtxPushCurrent", "cuCtxPopCurrent",
      "cuCtxGetDevice", "cuCtxGetId", "cuCtxGetApiVersion", "cuDeviceGet", "cuDeviceGetCount", "cuDeviceGetAttribute",
      "cuDevicePrimaryCtxGetState", "cuFuncGetAttribute", "cuKernelGetAttribute", "cuKernelGetName",
      "cuPointerGetAttribute", "cuPointerGetAttributes", "cuStreamGetCtx", "cuStreamIsCapturing",
      "cuStreamGetCaptureInfo", "cuTensorMapEncodeTiled", "cuGetErrorString", "cuGetErrorName", "cuCtxGetLimit",
      "cuDeviceGetName", "cuDeviceGetUuid", "cuDeviceTotalMem", "cuLibraryGetKernel",
      // These bound the trace, or come as the process ends, long after its last work.
      "cudaProfilerStart", "cudaProfilerStop", "cuLibraryUnload", "cuDevicePrimaryCtxRelease"};
  return std::find(trivial.begin(), trivial.end(), name) != trivial.end();
}

Purpose purpose_of(std::string_view name) {
  if (is_trivial(name)) return Purpose::kUntraced;
  // By how the name goes on after "cu" or "cuda". The first that fits counts.
  const std::initializer_list<std::pair<std::string_view, Purpose>> purposes = {
      {"LaunchHostFunc", Purpose::kOther},
      {"Launch", Purpose::kLaunch},
      {"GraphLaunch", Purpose::kGraphLaunch},
      {"CtxSynchronize", Purpose::kDeviceSync},
      {"DeviceSynchronize", Purpose::kDeviceSync},
      {"ThreadSynchronize", Purpose::kDeviceSync},
      {"StreamSynchronize", Purpose::kStreamSync},
      {"EventSynchronize", Purpose::kEventSync},
      {"EventRecord", Purpose::kEventRecord},
      {"StreamWaitEvent", Purpose::kStreamWaitEvent},
      {"StreamBeginCapture", Purpose::kBeginCapture},
      {"StreamEndCapture", Purpose::kEndCapture},
      {"ProfilerStart", Purpose::kProfilerStart},
      {"ProfilerStop", Purpose::kProfilerStop},
      {"MemAllocManaged", Purpose::kManagedMemory},
      {"DeviceReset", Purpose::kReset},
      {"Mem", Purpose::kMemory},
      {"Malloc", Purpose::kMemory},
      {"Free", Purpose::kMemory},
      {"Host", Purpose::kMemory}};
  const std::string_view verb = name.substr(std::min<std::size_t>(name.starts_with("cuda") ? 4 : 2, name.size()));
  const auto* found =
      std::find_if(purposes.begin(), purposes.end(), [&](const auto& one) { return verb.starts_with(one.first); });
  return found != purposes.end() ? found->second : Purpose::kOther;
}

Effect effect_of(std::string_view name) {
  const std::initializer_list<std::pair<std::string_view, Effect>> effects = {
      {"cuModuleLoad", Effect::kLoadsModule},
      {"cuFuncSetCacheConfig", Effect::kPrefersCache},
      {"cuKernelSetCacheConfig", Effect::kPrefersCache},
      {"cuTexObjectCreate", Effect::kMakesTexture},
      {"cuTexObjectDestroy", Effect::kEndsTexture},
      {"cuGraphInstantiate", Effect::kMakesGraph},
      {"cuGraphExecUpdate", Effect::kUpdatesGraph},
      {"cuMemFree", Effect::kReleases},
      {"cuMemUnmap", Effect::kReleases},
      {"cuMemHostUnregister", Effect::kReleases},
      {"cuArrayDestroy", Effect::kReleases},
      {"cuIpcCloseMemHandle", Effect::kReleases},
      {"cuMemcpyHtoD_v2", Effect::kUploads},
      {"cuMemcpyHtoDAsync_v2", Effect::kUploads},
      {"cuMemcpyDtoH_v2", Effect::kDownloads},
      {"cuMemcpyDto", Effect::kMoves},
      {"cuMemcpyAsync", Effect::kMoves},
      {"cuMemsetD", Effect::kMoves}};
  const auto* found = std::ranges::find_if(effects, [&](const auto& one) { return name.starts_with(one.first); });
  return found != effects.end() ? found->second : Effect::kNone;
}

}  // namespace

std::vector<ApiFunction> list_functions(CUpti_CallbackDomain domain) {
  constexpr CUpti_CallbackId kMostFunctions = 2048;  // CUDA 13.0 has about 850 in the driver.
  std::vector<ApiFunction> functions(kMostFunctions);
  for (CUpti_CallbackId id = 1; id < kMostFunctions; ++id) {
    const char* name = nullptr;
    if (cupti.get_callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
    const std::string_view whole = name, plain = whole.substr(0, whole.find('_', 2));
    const Purpose purpose = purpose_of(plain);
    const bool is_blocking_read = plain == "cuMemcpy" || plain == "cuMemcpyDtoH";
    functions[id] = {name, purpose, whole.find("_pt") != std::string_view::npos,
                     is_blocking_read || purpose == Purpose::kDeviceSync || purpose == Purpose::kStreamSync ||
                         purpose == Purpose::kEventSync,
                     effect_of(whole)};
  }
  return functions;
}

}  // namespace hotwarp::trace
