#include "inject/replay/disturbance.hpp"

namespace hotwarp::recording {
namespace {

// Fills its shared memory with a number that is large, but finite, since a kernel may multiply what it never set by 0.
constexpr const char* kSpoiler = R"(.version 7.0
.target sm_70
.address_size 64
.extern .shared .align 4 .b8 all[];
.entry spoil() {
  .reg .u32 at, end, start;
  .reg .pred more;
  mov.u32 start, all;
  mov.u32 end, %dynamic_smem_size;
  mov.u32 at, %tid.x;
  mad.lo.u32 at, at, 4, start;
  add.u32 end, end, start;
next:
  st.volatile.shared.u32 [at], 0x5A5A5A5A;
  add.u32 at, at, 1024;
  setp.lt.u32 more, at, end;
  @more bra next;
  ret;
})";

}  // namespace

void Disturbance::flush_cache() {
  int bytes = 0;
  HOTWARP_DRIVER(cuDeviceGetAttribute)(&bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device_);
  const std::size_t twice = 2 * static_cast<std::size_t>(bytes);
  if (scratch_ == 0) require(HOTWARP_DRIVER(cuMemAlloc)(&scratch_, twice), "the GPU has no room for it");
  HOTWARP_DRIVER(cuMemsetD8)(scratch_, 0, twice);
}

void Disturbance::spoil_shared_memory() {
  int bytes = 0, processors = 0;
  HOTWARP_DRIVER(cuDeviceGetAttribute)(&bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device_);
  HOTWARP_DRIVER(cuDeviceGetAttribute)(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device_);
  if (CUmodule module = nullptr; spoiler_ == nullptr && processors > 0) {
    require(HOTWARP_DRIVER(cuModuleLoadData)(&module, kSpoiler), "the player's own kernel could not be loaded");
    HOTWARP_DRIVER(cuModuleGetFunction)(&spoiler_, module, "spoil");
    HOTWARP_DRIVER(cuFuncSetAttribute)(spoiler_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
  }
  const CUlaunchConfig config{4U * processors, 1, 1, 256, 1, 1, static_cast<unsigned>(bytes)};
  if (spoiler_ != nullptr) HOTWARP_DRIVER(cuLaunchKernelEx)(&config, spoiler_, nullptr, nullptr);
}

}  // namespace hotwarp::recording
