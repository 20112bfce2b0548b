// The program of docs/guide-kernel.md: it blurs an image again and again.
#include <cstdio>
#include <utility>

constexpr int kSide = 4096, kPixels = kSide * kSide, kPasses = 50;

__global__ void blur(const float* in, float* out) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
  if (row == 0 || column == 0 || row == kSide - 1 || column == kSide - 1) return;
  const int at = row * kSide + column;
  out[at] = 0.2F * (in[at] + in[at - 1] + in[at + 1] + in[at - kSide] + in[at + kSide]);
}

__global__ void draw_stripes(float* image) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  image[at] = at / 16 % 2;
}

int main() {
  float *image = nullptr, *blurred = nullptr, pixel = 0;
  for (float** one : {&image, &blurred}) {
    cudaMalloc(one, kPixels * sizeof(float));
    draw_stripes<<<kPixels / 256, 256>>>(*one);
  }
  for (int pass = 0; pass < kPasses; ++pass) {
    blur<<<dim3(kSide / 32, kSide / 8), dim3(32, 8)>>>(image, blurred);
    std::swap(image, blurred);
  }
  if (cudaMemcpy(&pixel, image + (kPixels + kSide) / 2, sizeof(float), cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
  std::printf("centre pixel: %.6f\n", pixel);
}
