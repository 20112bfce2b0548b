// Kernels of every kind of owner: lambdas and functors in the program's own parallel_for and in Thrust's, Thrust's own
// algorithms, a kernel with a name like cuBLAS's, and cuBLAS kernels with names like anyone's.
#include <dlfcn.h>
#include <thrust/device_vector.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>

#include <cstdio>

constexpr int kSide = 4096, kCells = kSide * kSide;

template <class Body>
__global__ void each_index(int count, Body body) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) body(i);
}

template <class Body>
void parallel_for(int count, Body body) {
  each_index<<<(count + 255) / 256, 256>>>(count, body);
  cudaDeviceSynchronize();
}

struct Damp {
  float* cells;
  __device__ void operator()(int i) const { cells[i] *= 0.5f; }
};

struct Clamp {
  __device__ float operator()(float cell) const { return fminf(cell, 100.0f); }
};

struct Descending {
  __device__ bool operator()(float a, float b) const { return a > b; }
};

__global__ void gemvx_naive(const float* matrix, float* sums) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int column = 0; column < kSide; ++column) sum += matrix[row * kSide + column];
  sums[row] = sum;
}

void relax(float* cells, float* next) {
  parallel_for(kCells, [=] __device__(int i) {
    const int mirrored = i % kSide * kSide + i / kSide;
    next[mirrored] = cells[mirrored] + 1;
  });
  parallel_for(kCells, [=] __device__(int i) { cells[i] = next[i]; });
  parallel_for(kCells, Damp{cells});
}

float smooth(float* cells, float* next, float* sums) {
  thrust::for_each_n(thrust::device, thrust::counting_iterator<int>(0), kCells, [=] __device__(int i) {
    const int mirrored = i % kSide * kSide + i / kSide;
    next[mirrored] = 0.25f * cells[mirrored];
  });
  thrust::transform(thrust::device, next, next + kCells, cells, Clamp());
  thrust::sort(thrust::device, sums, sums + kSide, Descending());
  const auto square = [] __host__ __device__(float sum) { return sum * sum; };
  return thrust::transform_reduce(thrust::device, sums, sums + kSide, square, 0.0f, cuda::std::plus<float>());
}

int main() {
  thrust::device_vector<float> cells(kCells, 1), next(kCells), sums(kSide);
  float *a = cells.data().get(), *b = next.data().get(), *c = sums.data().get();

  // Loaded by hand, so that the program builds with no other flag.
  void* cublas = dlopen("libcublas.so.13", RTLD_NOW);
  if (cublas == nullptr) cublas = dlopen("/usr/local/cuda/lib64/libcublas.so.13", RTLD_NOW);
  void* handle = nullptr;
  int (*swap)(void*, int, float*, int, float*, int) = nullptr;
  if (cublas != nullptr) {
    reinterpret_cast<int (*)(void**)>(dlsym(cublas, "cublasCreate_v2"))(&handle);
    swap = reinterpret_cast<decltype(swap)>(dlsym(cublas, "cublasSswap_v2"));
  }

  float norm = 0;
  for (int step = 0; step < 20; ++step) {
    relax(a, b);
    gemvx_naive<<<kSide / 256, 256>>>(a, c);
    norm = smooth(a, b, c);
    if (swap != nullptr) swap(handle, kCells, a, 1, b, 1);
  }
  printf("norm %g\n", norm);
  return cudaDeviceSynchronize() != cudaSuccess;
}
