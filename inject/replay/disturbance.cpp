#include "inject/replay/disturbance.hpp"

#include <array>

namespace hotwarp::recording {
namespace {

// `spoil` fills its shared memory with a number that is large, but finite, since a kernel may multiply what it never
// set by 0. The other touches a sector with each thread.
constexpr const char* kKernels = R"(.version 7.0
.target sm_70
.address_size 64
.extern .shared .align 4 .b8 all[];
.entry spoil(.param .u32 pattern) {
  .reg .u32 at, end, start, value;
  .reg .pred more;
  ld.param.u32 value, [pattern];
  mov.u32 start, all;
  mov.u32 end, %dynamic_smem_size;
  mov.u32 at, %tid.x;
  mad.lo.u32 at, at, 4, start;
  add.u32 end, end, start;
next:
  st.volatile.shared.u32 [at], value;
  add.u32 at, at, 1024;
  setp.lt.u32 more, at, end;
  @more bra next;
  ret;
}
.entry hotwarp_read(.param .u64 start, .param .u64 bytes) {
  .reg .u32 block, thread, value;
  .reg .u64 at, offset, end;
  .reg .pred within;
  mov.u32 block, %ctaid.x;
  mov.u32 thread, %tid.x;
  mul.wide.u32 offset, thread, 32;
  mad.wide.u32 offset, block, 8192, offset;
  ld.param.u64 at, [start];
  ld.param.u64 end, [bytes];
  add.u64 at, at, offset;
  setp.lt.u64 within, offset, end;
  @within ld.volatile.global.u8 value, [at];
  ret;
})";

}  // namespace

int Disturbance::attribute(CUdevice_attribute which) const {
  int value = 0;
  HOTWARP_DRIVER(cuDeviceGetAttribute)(&value, which, device_);
  return value;
}

CUfunction Disturbance::own_kernel(const char* name) {
  if (module_ == nullptr)
    require(HOTWARP_DRIVER(cuModuleLoadData)(&module_, kKernels), "the player's own kernels could not be loaded");
  CUfunction function = nullptr;
  HOTWARP_DRIVER(cuModuleGetFunction)(&function, module_, name);
  return function;
}

void Disturbance::flush_cache() {
  const std::size_t twice = 2 * static_cast<std::size_t>(attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
  if (scratch_ == 0) require(HOTWARP_DRIVER(cuMemAlloc)(&scratch_, twice), "the GPU has no room for it");
  HOTWARP_DRIVER(cuMemsetD8)(scratch_, 0, twice);
}

void Disturbance::read(CUdeviceptr address, std::uint64_t bytes) {
  constexpr std::uint64_t kBlockBytes = 8192;
  if (bytes == 0 || attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) == 0) return;
  const CUlaunchConfig config{static_cast<unsigned>((bytes + kBlockBytes - 1) / kBlockBytes), 1, 1, 256, 1, 1};
  std::array<void*, 2> arguments{&address, &bytes};
  HOTWARP_DRIVER(cuLaunchKernelEx)(&config, own_kernel(kReader), arguments.data(), nullptr);
}

void Disturbance::spoil_shared_memory() {
  const int bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
            processors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  if (processors == 0) return;
  CUfunction spoiler = own_kernel("spoil");
  HOTWARP_DRIVER(cuFuncSetAttribute)(spoiler, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
  const CUlaunchConfig config{4U * processors, 1, 1, 256, 1, 1, static_cast<unsigned>(bytes)};
  pattern_ ^= 0x01010101U;  // So padding that a kernel copies out unset is seen to vary, and is not taken for a result.
  std::array<void*, 1> arguments{&pattern_};
  HOTWARP_DRIVER(cuLaunchKernelEx)(&config, spoiler, arguments.data(), nullptr);
}

}  // namespace hotwarp::recording
