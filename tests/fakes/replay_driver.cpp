// Plays libcuda.so.1 for the recorder and the player, over the made-up CUPTI. The GPU's memory is the host's. It loads
// real cubins, but in place of their instructions it follows the text "FAKE factor ns extra act" that they hold:
// kernel(x, y, n) sets y[i] = factor * x[i] + bias for n + extra threads, and takes that many nanoseconds.
// "FAST factor ns" overrides that in a cubin with no exact division, or with a read-only load.
#include <cupti.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <utility>

extern "C" void fake_launch_with(const char* name, int grid, int block, int duration_ns, const void* parameters,
                                 void (*act)());
extern "C" void fake_show_module(int callback, const char* cubin, std::size_t bytes);
extern "C" void fake_synchronize();

struct CUmod_st {  // NOLINT(readability-identifier-naming)
  std::string cubin, act = {};
  float factor = 0, bias = 0;
  int ns = 0, extra = 0;
};

struct CUfunc_st {  // NOLINT(readability-identifier-naming)
  CUmodule module;
  std::string name;
};

namespace {

std::map<CUdeviceptr, std::size_t> allocations;
CUresult sticky_error = CUDA_SUCCESS;
cuLaunchKernel_params launch;

template <class Value = char>
Value* at(CUdeviceptr address) {
  return reinterpret_cast<Value*>(address);  // NOLINT(performance-no-int-to-ptr)
}

CUresult copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  return std::memcpy(at(to), at(from), bytes), sticky_error;
}

void run_kernel() {
  const CUmod_st& module = *launch.f->module;
  fake_show_module(CUPTI_CBID_RESOURCE_MODULE_PROFILED, module.cubin.data(), module.cubin.size());
  float *x = *static_cast<float**>(launch.kernelParams[0]), *y = *static_cast<float**>(launch.kernelParams[1]);
  const int count =
      std::min<int>(*static_cast<int*>(launch.kernelParams[2]), static_cast<int>(launch.gridDimX * launch.blockDimX));
  if (module.act == "indirect") x = *reinterpret_cast<float**>(x);
  for (int i = 0; i < count + module.extra && module.act != "nothing"; ++i)
    y[i] = module.factor * x[i % count] + module.bias;
  if (module.act == "creep") y[count] += 1;
  if (module.act == "scribble") x[5] = 0;
  if (module.act == "jitter") y[std::random_device()() % count] *= 1 + 1e-7F;
  if (module.act == "shuffle") std::shuffle(y, y + count, std::random_device());
  if (module.act == "texture") y[0] += static_cast<float>(getpid());
  if (module.act == "crash") sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (module.act == "hang") pause();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)
extern "C" {

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) { return *text = "an illegal memory access", CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return *device = 0, ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDeviceGetUuid(CUuuid*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  return *value = which == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE ? 4096 : 0, CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext*) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice*) { return CUDA_SUCCESS; }
CUresult cuCtxGetCacheConfig(CUfunc_cache* preference) {
  *preference = std::getenv("FAKE_PREFERS_L1") != nullptr ? CU_FUNC_CACHE_PREFER_L1 : CU_FUNC_CACHE_PREFER_NONE;
  return CUDA_SUCCESS;
}
CUresult cuCtxGetLimit(std::size_t*, CUlimit) { return CUDA_SUCCESS; }
CUresult cuCtxSynchronize() { return fake_synchronize(), sticky_error; }
CUresult cuStreamCreate(CUstream* stream, unsigned) { return *stream = CU_STREAM_PER_THREAD, CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream) { return sticky_error; }
CUresult cuStreamDestroy(CUstream) { return CUDA_SUCCESS; }

// Far from where a process puts its own.
CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  static CUdeviceptr next = (std::getenv("CUDA_INJECTION64_PATH") != nullptr ? 0x2000ULL : 0x3000ULL) << 32U;
  *address = std::exchange(next, next + bytes / 4096 * 4096 + 8192);
  allocations[*address] = bytes;
  const void* given =
      mmap(at(*address), bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
  return given == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr) { return CUDA_SUCCESS; }
CUresult cuMemHostAlloc(void** address, std::size_t bytes, unsigned) {
  return *address = new char[bytes], CUDA_SUCCESS;
}
CUresult cuMemAddressReserve(CUdeviceptr* given, std::size_t bytes, std::size_t, CUdeviceptr wanted,
                             unsigned long long) {
  const char* refusal = std::getenv("FAKE_REFUSES_ONCE");
  if (refusal != nullptr && unlink(refusal) == 0) return CUDA_ERROR_OUT_OF_MEMORY;
  *given = reinterpret_cast<CUdeviceptr>(mmap(at(wanted), bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  return CUDA_SUCCESS;
}
CUresult cuMemCreate(CUmemGenericAllocationHandle*, std::size_t, const CUmemAllocationProp*, unsigned long long) {
  return CUDA_SUCCESS;
}
CUresult cuMemMap(CUdeviceptr, std::size_t, std::size_t, CUmemGenericAllocationHandle, unsigned long long) {
  return CUDA_SUCCESS;
}
CUresult cuMemRelease(CUmemGenericAllocationHandle) { return CUDA_SUCCESS; }
CUresult cuMemUnmap(CUdeviceptr address, std::size_t bytes) {
  return mprotect(at(address), bytes, PROT_NONE), CUDA_SUCCESS;
}
CUresult cuMemSetAccess(CUdeviceptr address, std::size_t bytes, const CUmemAccessDesc*, std::size_t) {
  return mprotect(at(address), bytes, PROT_READ | PROT_WRITE), CUDA_SUCCESS;
}
CUresult cuMemGetAddressRange(CUdeviceptr* start, std::size_t* bytes, CUdeviceptr address) {
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin() || address - (--found)->first >= found->second) return CUDA_ERROR_NOT_FOUND;
  return *start = found->first, *bytes = found->second, CUDA_SUCCESS;
}
CUresult cuPointerGetAttributes(unsigned, CUpointer_attribute*, void** values, CUdeviceptr address) {
  const CUresult found =
      cuMemGetAddressRange(static_cast<CUdeviceptr*>(values[2]), static_cast<std::size_t*>(values[3]), address);
  *static_cast<unsigned*>(values[0]) = found == CUDA_SUCCESS ? CU_MEMORYTYPE_DEVICE : 0;
  *static_cast<unsigned*>(values[1]) = std::getenv("FAKE_IS_MANAGED") != nullptr ? 1 : 0;
  return CUDA_SUCCESS;
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream) { return copy(to, from, bytes); }
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) { return copy(to, from, bytes); }
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t bytes) {
  return copy(to, reinterpret_cast<CUdeviceptr>(from), bytes);
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t bytes) {
  return copy(reinterpret_cast<CUdeviceptr>(to), from, bytes);
}
CUresult cuMemsetD8(CUdeviceptr to, unsigned char byte, std::size_t bytes) {
  return std::memset(at(to), byte, bytes), sticky_error;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  std::array<std::uint64_t, 8> header{};  // A cubin ends with its program headers, of 56 bytes each.
  std::memcpy(header.data(), image, sizeof header);
  const std::size_t bytes = header[4] + 56 * (header[7] & 0xFFFFU);
  CUmod_st& made = *(*module = new CUmod_st{{static_cast<const char*>(image), bytes}});
  std::istringstream(made.cubin.c_str() + made.cubin.find("FAKE ") + 5) >> made.factor >> made.ns >> made.extra >>
      made.act;
  const auto has = [&](const char* text) { return made.cubin.find(text) != std::string::npos; };
  if (has("FAST ") && (!has("div_rn") || has("ld.global.nc")))
    std::istringstream(made.cubin.c_str() + made.cubin.find("FAST ") + 5) >> made.factor >> made.ns;
  return fake_show_module(CUPTI_CBID_RESOURCE_MODULE_LOADED, made.cubin.data(), bytes), CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = new CUfunc_st{module, name};
  return module->cubin.find(name) != std::string::npos ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, std::size_t* bytes, CUmodule module, const char* name) {
  const bool is_private = std::strstr(name, "4bias") != nullptr && module->cubin.find(name) != std::string::npos;
  if (std::strcmp(name, "bias") != 0 && !is_private) return CUDA_ERROR_NOT_FOUND;
  return *address = reinterpret_cast<CUdeviceptr>(&module->bias), *bytes = sizeof module->bias, CUDA_SUCCESS;
}
CUresult cuKernelGetFunction(CUfunction*, CUkernel) { return CUDA_ERROR_INVALID_HANDLE; }
CUresult cuFuncGetModule(CUmodule* module, CUfunction function) { return *module = function->module, CUDA_SUCCESS; }
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute id, CUfunction) {
  return *value = id == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT ? -1 : *value, CUDA_SUCCESS;
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }
CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference) {
  return function->module->ns *= preference == CU_FUNC_CACHE_PREFER_L1 ? 2 : 1, CUDA_SUCCESS;
}
CUresult cuFuncGetParamInfo(CUfunction function, std::size_t index, std::size_t* offset, std::size_t* bytes) {
  *offset = 8 * index, *bytes = index == 2 && function->name.ends_with('i') ? 4 : 8;
  return index < 3 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void**) {
  if (config->blockDimX > 1024) return CUDA_ERROR_INVALID_VALUE;
  launch = {function, config->gridDimX, 1, 1, config->blockDimX, 1, 1, 0, nullptr, arguments, nullptr};
  const int ns = function->module->ns * 256 / static_cast<int>(config->blockDimX);  // Larger blocks are faster.
  fake_launch_with(function->name.c_str(), static_cast<int>(config->gridDimX), static_cast<int>(config->blockDimX), ns,
                   &launch, run_kernel);
  return CUDA_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)
