#include "inject/tracer/recording/launch_call.hpp"

#include <cupti.h>

#include <map>
#include <mutex>
#include <span>

#include "inject/tracer/host.hpp"

namespace hotwarp::trace {
namespace {

// The runtime passes a CUkernel in place of a function.
CUfunction function_of(const LaunchCall& call) {
  CUfunction function = nullptr;
  const CUresult result = HOTWARP_DRIVER(cuKernelGetFunction)(&function, reinterpret_cast<CUkernel>(call.function));
  return result == CUDA_SUCCESS ? function : call.function;
}

std::mutex preferences_mutex;
std::map<const void*, CUfunc_cache>& preferences = *new std::map<const void*, CUfunc_cache>;

// The older way to divide an SM between L1 and shared memory. A kernel's own overrides its context's.
CUfunc_cache cache_preference(const LaunchCall& call, CUfunction function) {
  CUfunc_cache preference = CU_FUNC_CACHE_PREFER_NONE;
  HOTWARP_DRIVER(cuCtxGetCacheConfig)(&preference);
  const std::lock_guard lock(preferences_mutex);
  for (const void* handle : {call.function, function}) {
    const auto own = preferences.find(handle);
    if (own != preferences.end() && own->second != CU_FUNC_CACHE_PREFER_NONE) preference = own->second;
  }
  return preference;
}

void copy_arguments(const LaunchCall& call, CUfunction function, recording::Launch& launch) {
  const auto layout = HOTWARP_DRIVER(cuFuncGetParamInfo);
  for (std::size_t offset = 0, bytes = 0;
       layout(function, launch.parameters.size(), &offset, &bytes) == CUDA_SUCCESS;) {
    launch.arguments.resize(offset);
    if (call.arguments != nullptr)
      launch.arguments.append(static_cast<const char*>(call.arguments[launch.parameters.size()]), bytes);
    launch.arguments.resize(offset + bytes);
    launch.parameters.push_back({offset, bytes});
  }
  const void* buffer = nullptr;
  std::size_t bytes = 0;
  for (void** entry = call.extra; entry != nullptr && entry[0] != CU_LAUNCH_PARAM_END; entry += 2) {
    if (entry[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = entry[1];  // NOLINT(performance-no-int-to-ptr)
    if (entry[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = field<std::size_t>(entry[1], 0);  // NOLINT(performance-*)
  }
  if (buffer != nullptr) std::memcpy(launch.arguments.data(), buffer, std::min(bytes, launch.arguments.size()));
}

}  // namespace

// The versions for per-thread streams take the same parameters.
std::optional<LaunchCall> read_launch_call(std::string_view name, const void* parameters) {
  name = parameters != nullptr ? name.substr(0, name.find('_')) : "";
  if (name == "cuLaunchKernel") {
    const auto given = field<cuLaunchKernel_params>(parameters, 0);
    return call_with(given.f, given, given.kernelParams, given.extra);
  }
  if (name == "cuLaunchCooperativeKernel") {
    const auto given = field<cuLaunchCooperativeKernel_params>(parameters, 0);
    LaunchCall call = call_with(given.f, given, given.kernelParams, nullptr);
    call.attributes = {{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {1}}};
    return call;
  }
  if (name != "cuLaunchKernelEx") return std::nullopt;
  const auto given = field<cuLaunchKernelEx_params>(parameters, 0);
  if (given.config == nullptr) return std::nullopt;
  LaunchCall call = call_with(given.f, *given.config, given.kernelParams, given.extra);
  // The others are about its neighbours, or hold handles.
  for (const CUlaunchAttribute& one : std::span(given.config->attrs, given.config->numAttrs)) {
    if (one.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE || one.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION ||
        one.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
      call.attributes.push_back({one.id, field<std::array<std::uint32_t, 3>>(&one.value, 0)});
  }
  return call;
}

CUmodule module_of(const LaunchCall& call) {
  CUmodule module = nullptr;
  return HOTWARP_DRIVER(cuFuncGetModule)(&module, function_of(call)) == CUDA_SUCCESS ? module : nullptr;
}

std::string arguments_of(const LaunchCall& call) {
  recording::Launch launch;
  copy_arguments(call, function_of(call), launch);
  return launch.arguments;
}

void note_cache_preference(const void* kernel, CUfunc_cache preference) {
  const std::lock_guard lock(preferences_mutex);
  preferences[kernel] = preference;
}

void describe_launch(const LaunchCall& call, recording::Launch& launch) {
  CUfunction function = function_of(call);
  launch = {"", call.shape, call.shared_bytes};
  launch.launch_attributes = call.attributes;
  copy_arguments(call, function, launch);
  for (const auto id :
       {CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED}) {
    if (int value = 0; HOTWARP_DRIVER(cuFuncGetAttribute)(&value, id, function) == CUDA_SUCCESS)
      launch.function_attributes.push_back({id, {static_cast<std::uint32_t>(value)}});
  }
  if (const CUfunc_cache preference = cache_preference(call, function); preference != CU_FUNC_CACHE_PREFER_NONE)
    launch.function_attributes.push_back({recording::kCachePreference, {preference}});
  CUdevice device = 0;
  HOTWARP_DRIVER(cuCtxGetLimit)(&launch.stack_bytes, CU_LIMIT_STACK_SIZE);
  HOTWARP_DRIVER(cuCtxGetDevice)(&device);
  HOTWARP_DRIVER(cuDeviceGetUuid)(reinterpret_cast<CUuuid*>(launch.gpu.data()), device);
}

}  // namespace hotwarp::trace
