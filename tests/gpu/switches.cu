// For `hotwarp try --build` on a GPU. `switches tones` gains from fast math, `switches cascade` loses by a register
// cap, and `switches angles` and `turns` are made wrong by fast math. `switches bypass` gains from a cap, and
// `switches totals` from `__restrict__`. BLOCK is a knob for `--set`.
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

#ifndef BLOCK
#define BLOCK 256
#endif

constexpr int kBlock = BLOCK, kBlocks = (1 << 20) / kBlock;

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// `__sinf` is good near zero, and useless for large angles.
__global__ void tones(float* out, float start) {
  float sum = 0;
  for (int i = 0; i < 256; ++i) sum += sinf(start * (1 + thread_index() % 7) + 1e-3F * i);
  out[thread_index()] = sum;
}

__global__ void cascade(float* out, int samples) {
  float state[48];
  for (int i = 0; i < 48; ++i) state[i] = i + threadIdx.x;
  for (int sample = 0; sample < samples; ++sample) {
    for (int i = 0; i < 48; ++i) state[i] = 0.5F * (state[i] + state[(i + 1) % 48]);
  }
  out[thread_index()] = state[0];
}

// Its registers are for a path that no thread takes.
__global__ void bypass(float* out, int samples) {
  float state[160], &own = out[thread_index()];
  if (samples == 0) return void(own += 1);
#pragma unroll
  for (int i = 0; i < 160; ++i) state[i] = out[i];
  for (int sample = 0; sample < samples; ++sample) {
#pragma unroll
    for (int i = 0; i < 160; ++i) state[i] *= state[(i + 1) % 160];
  }
  own = state[0];
}

// Each load waits for the store before it.
__global__ void totals(float* out, const float* in, int terms) {
  for (int term = 0; term < terms; ++term) out[thread_index()] += in[term * 4096 + thread_index() % 4096];
}

int main(int count, char** words) {
  const std::string name = count > 1 ? words[1] : "tones";
  std::vector<float> results(kBlocks * kBlock);
  float* out = nullptr;
  cudaMalloc(&out, 16 * results.size() * sizeof(float));
  cudaMemset(out, 0, 16 * results.size() * sizeof(float));
  float* in = nullptr;
  cudaMalloc(&in, results.size() * sizeof(float));
  cudaMemset(in, 1, results.size() * sizeof(float));
  for (int step = 0; step < 30; ++step) {
    if (name == "cascade") cascade<<<kBlocks, kBlock>>>(out, 128);
    if (name == "bypass") bypass<<<16 * kBlocks, kBlock>>>(out, 0);
    if (name == "totals") totals<<<kBlocks, kBlock>>>(out, in, 256);
    if (name == "tones") tones<<<kBlocks, kBlock>>>(out, 0.25F);
    if (name == "angles") tones<<<kBlocks, kBlock>>>(out, 3e7F);
    if (name == "turns") tones<<<kBlocks, kBlock>>>(out, 14'900);  // Short of where `sinf` takes its slow path.
    cudaDeviceSynchronize();
  }
  cudaMemcpy(results.data(), out, results.size() * sizeof(float), cudaMemcpyDeviceToHost);
  std::printf("checksum %.6e\n", std::accumulate(results.begin(), results.end(), 0.0));
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
