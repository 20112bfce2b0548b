// Takes the given number of milliseconds, times a factor that differs by 3% from process to process. With a
// second number, one process in six takes that many times as long.
// Built by a C++ compiler it sleeps; built by `nvcc -x cu` it runs a kernel for that long, and prints the kernel's
// time.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>

#ifdef __CUDACC__
__global__ void spin(double ms) {
  unsigned long long start = 0, now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < ms * 1e6);
}

static bool take(double ms) {
  spin<<<1, 1>>>(0);
  cudaDeviceSynchronize();
  const auto start = std::chrono::steady_clock::now();
  spin<<<1, 1>>>(ms);
  const bool succeeded = cudaDeviceSynchronize() == cudaSuccess;
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  std::printf("kernel: %.4f ms\n", took.count());
  return succeeded;
}
#else
static bool take(double ms) {
  std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(ms));
  return true;
}
#endif

int main(int argc, char** argv) {
  std::random_device random;
  const double stall = argc == 3 && random() % 6 == 0 ? std::atof(argv[2]) : 1;
  return argc >= 2 && take(std::atof(argv[1]) * stall * std::lognormal_distribution<>(0, 0.03)(random)) ? 0 : 1;
}
