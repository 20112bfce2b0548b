// A rewrite of replayed.cu's kernel in two launches with scratch memory. With STRAY, it does not wait for the second.
#include "replayed.cu"

__global__ void scale_all(float* scaled) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  scaled[at] = weights[0] * fields->in[at];
}

__global__ void shift_all(const float* scaled, float* out) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  out[at] = scaled[at] + weights[1];
}

void hotwarp_launch(float* out, int count) {
  float* scaled = nullptr;
  cudaStream_t other = nullptr;
  if (STRAY) cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaMallocAsync(&scaled, count * sizeof(float), nullptr);
  scale_all<<<count / 512, 512>>>(scaled);
  shift_all<<<count / 512, 512, 0, other>>>(STRAY ? out : scaled, out);
  cudaFreeAsync(scaled, nullptr);
}
