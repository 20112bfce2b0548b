// The program that the live suite records and edits: `replayed MODE`. Each mode gives its kernel memory of another
// kind, or launches it in another way.
#include <cuda.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <future>
#include <string>
#include <thread>
#include <vector>

constexpr int kCount = 1 << 22, kSide = 1 << 11, kBlock = 256, kStride = 32;

struct Fields {
  const float* in;
  cudaTextureObject_t texture, image;
  float* sum;
};

__constant__ float weights[2];
__device__ const Fields* fields;

// Its input is reached only through a variable, and a pointer in the memory that this points to.
__global__ void smooth(float* out, int count) {
  for (int thread = blockIdx.x * blockDim.x + threadIdx.x; thread < kCount; thread += gridDim.x * blockDim.x) {
    const int at = thread % (kCount / kStride) * kStride + thread / (kCount / kStride);
    if (at >= count) continue;
    const float value = fields->texture != 0 ? tex1Dfetch<float>(fields->texture, at)
                        : fields->image != 0 ? tex2D<float>(fields->image, at % kSide, at / kSide)
                                             : fields->in[at];
    out[at] = weights[0] * value + weights[1];
    if (fields->sum != nullptr && at % 64 == 0) atomicAdd(fields->sum + at / 64 % 1024, value / 3);
  }
}

namespace {

constexpr std::size_t kBytes = kCount * sizeof(float);

// In two mappings, as PyTorch's expandable segments are.
float* allocate_virtual() {
  CUdeviceptr address = 0;
  const CUmemAllocationProp kind{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  cuMemAddressReserve(&address, 64 * kBytes, 0, 0, 0);
  for (const CUdeviceptr half : {address, address + kBytes / 2}) {
    CUmemGenericAllocationHandle memory = 0;
    cuMemCreate(&memory, kBytes / 2, &kind, 0);
    cuMemMap(half, kBytes / 2, 0, memory, 0);
  }
  cuMemSetAccess(address, kBytes, &access, 1);
  return reinterpret_cast<float*>(address);
}

template <class Value>
Value* allocate(const std::string& mode, std::size_t bytes, cudaStream_t stream) {
  void* address = nullptr;
  mode == "pool" ? cudaMallocAsync(&address, bytes, stream) : cudaMalloc(&address, bytes);
  cudaStreamSynchronize(stream);
  cudaMemset(address, 0, bytes);
  return static_cast<Value*>(address);
}

// Not the first, so that its handle is not 1.
cudaTextureObject_t texture_of(float* values, bool is_image) {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{is_image ? cudaResourceTypeArray : cudaResourceTypeLinear};
  resource.res.linear = {values, format, kBytes};
  if (constexpr std::size_t kRow = kSide * sizeof(float); is_image) {
    cudaMallocArray(&resource.res.array.array, &format, kSide, kSide);
    cudaMemcpy2DToArray(resource.res.array.array, 0, 0, values, kRow, kRow, kSide, cudaMemcpyDeviceToDevice);
  }
  const cudaTextureDesc reading{};
  cudaTextureObject_t texture = 0;
  for (int made = 0; made < 3; ++made) cudaCreateTextureObject(&texture, &resource, &reading, nullptr);
  return texture;
}

// The kernel's input is zero but for the copy that comes before it in the graph.
cudaGraphExec_t graph_of(float* in, float* out, cudaStream_t stream) {
  float* kept = allocate<float>("", kBytes, stream);
  cudaMemcpy(kept, in, kBytes, cudaMemcpyDeviceToDevice);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMemcpyAsync(in, kept, kBytes, cudaMemcpyDeviceToDevice, stream);
  smooth<<<kCount / kBlock, kBlock, 0, stream>>>(out, kCount);
  cudaMemsetAsync(in, 0, kBytes, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphDestroy(graph);
  return executable;
}

// Returns whether all its calls succeeded.
bool capture_and_free_until(std::chrono::steady_clock::time_point end) {
  while (std::chrono::steady_clock::now() < end) {
    cudaGraph_t graph = nullptr;
    char* scratch = allocate<char>("", 256, cudaStreamPerThread);
    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeThreadLocal);
    cudaMemsetAsync(scratch, 0, 256, cudaStreamPerThread);
    cudaStreamEndCapture(cudaStreamPerThread, &graph);
    cudaGraphDestroy(graph);
    cudaFree(scratch);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return cudaGetLastError() == cudaSuccess;
}

}  // namespace

int main(int /*count*/, char** words) {
  const std::string mode = words[1];
  cudaStream_t stream = cudaStreamPerThread;
  if (mode == "pool") cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  // Both arrays of "large" lie within one allocation that is too large to record.
  constexpr std::size_t kGiB = std::size_t{1} << 30U;
  float* out = mode == "large" ? allocate<float>(mode, 6 * kGiB, stream) + kGiB : allocate<float>(mode, kBytes, stream);
  float* in = mode == "virtual" ? allocate_virtual()
              : mode == "large" ? out - kGiB / 2
                                : allocate<float>(mode, kBytes, stream);
  std::vector<float> values(kCount);
  for (int i = 0; i < kCount; ++i) values[i] = 1 + 0.37F * static_cast<float>(i % 1000);
  cudaMemcpy(in, values.data(), kBytes, cudaMemcpyHostToDevice);
  const Fields own{in, mode == "texture" ? texture_of(in, false) : 0, mode == "image" ? texture_of(in, true) : 0,
                   mode == "atomics" ? allocate<float>(mode, 4096, stream) : nullptr};
  Fields* shared = allocate<Fields>(mode, sizeof own, stream);
  if (mode == "pinned") cudaMallocHost(&shared, sizeof own);
  cudaMemcpy(shared, &own, sizeof own, cudaMemcpyDefault);
  cudaMemcpyToSymbol(fields, &shared, sizeof shared);
  const float chosen[2] = {0.5F, 3};
  cudaMemcpyToSymbol(weights, chosen, sizeof chosen);
  cudaDeviceSynchronize();
  float* unused = allocate<float>(mode, kBytes / 8, stream);
  // Either preference leaves room for only one block's shared memory on an SM.
  if (mode == "l1_for_all") cudaDeviceSetCacheConfig(cudaFuncCachePreferL1);
  if (mode == "l1_for_one") cudaFuncSetCacheConfig(smooth, cudaFuncCachePreferL1);
  const int shared_bytes = mode.rfind("l1", 0) == 0 ? 6 << 10 : 0;
  int count = kCount;
  void* arguments[] = {&out, &count};
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(mode == "long" ? 3 : 0);
  const cudaGraphExec_t graph = mode == "graph" ? graph_of(in, out, stream) : nullptr;
  auto beside = std::async(std::launch::async, capture_and_free_until, end);
  const auto goes_on = [&] {
    return mode == "server" ? !std::filesystem::exists("stop") : std::chrono::steady_clock::now() < end;
  };
  for (int step = 0; step < (mode == "once" ? 1 : 50) || goes_on(); ++step) {
    if (mode == "idle" || mode == "fed") {
      cudaMemcpy(mode == "fed" ? out : unused, values.data(), kBytes / 8, cudaMemcpyHostToDevice);
      cudaMemcpy(values.data(), mode == "fed" ? out : unused, kBytes / 8, cudaMemcpyDeviceToHost);
    }
    if (mode == "cooperative") {
      cudaLaunchCooperativeKernel(smooth, 256, kBlock, arguments, 0, stream);
    } else if (mode == "cluster") {
      cudaLaunchAttribute pairs{cudaLaunchAttributeClusterDimension};
      pairs.val.clusterDim = {2, 1, 1};
      const cudaLaunchConfig_t config{kCount / kBlock, kBlock, 0, stream, &pairs, 1};
      cudaLaunchKernelEx(&config, smooth, out, count);
    } else if (mode == "graph") {
      cudaGraphLaunch(graph, stream);
    } else {
      smooth<<<mode == "pinned" ? 128 : kCount / kBlock, kBlock, shared_bytes, stream>>>(out, count);
    }
    cudaStreamSynchronize(stream);
  }
  beside.wait();
  cudaMemcpy(values.data(), out, kBytes, cudaMemcpyDeviceToHost);
  std::printf("%g\n", values.back());
  return beside.get() && cudaGetLastError() == cudaSuccess ? 0 : 1;
}
