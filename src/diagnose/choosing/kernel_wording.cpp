#include "diagnose/choosing/kernel_wording.hpp"

#include <array>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"

namespace hotwarp::diagnose {
namespace {

enum class Language { kCuda, kTriton, kNumba, kFortran, kOpenAcc };

// {name} stands for a setting of the fix. A sketch whose settings are not all known is left out.
struct KernelWording {
  std::string_view change;  // The name of a fix, or else of a cause.
  Language language;
  const char* action;  // Null keeps the rule's.
  const char* sketch = "";
};

// The first that fits is taken.
constexpr auto kKernelWordings = [] {
  using enum Language;
  return std::to_array<KernelWording>({
      {"warp_per_row", kCuda, nullptr,
       "int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;\n"
       "for (int i = threadIdx.x % 32; i < n; i += 32) sum += f(x[row * n + i]);\n"
       "for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);"},
      {"stride_by_block", kCuda, nullptr, "for (int i = threadIdx.x; i < n; i += blockDim.x) use(x[i]);"},
      {"transpose_by_tile", kCuda, nullptr,
       "__shared__ float tile[32][33];\n"
       "tile[ty][tx] = in[(y0 + ty) * w + x0 + tx];\n"
       "__syncthreads();\n"
       "out[(x0 + ty) * h + y0 + tx] = tile[tx][ty];"},
      {"struct_of_arrays", kCuda, nullptr, "struct Points { float *x, *y, *z; };  // p.x[i] in place of p[i].x"},
      {"swap_indices", kCuda, nullptr,
       "int column = blockIdx.x * blockDim.x + threadIdx.x;  // a[row * width + column]"},
      {"pad_rows", kCuda, nullptr, "__shared__ T tile[ROWS][{row} + {elements}];"},
      {"swizzle_rows", kCuda, nullptr, "piece ^= row % ({row_bytes} / {unit_bytes});"},
      {"sequential_addressing", kCuda, nullptr,
       "for (int step = blockDim.x / 2; step > 0; step /= 2) {\n"
       "  if (t < step) sums[t] += sums[t + step];\n"
       "  __syncthreads();\n"
       "}"},
      {"sum_in_registers", kCuda, nullptr,
       "for (int i = first; i < n; i += gridDim.x * blockDim.x) sum += x[i];\n"
       "sum = cub::BlockReduce<float, BLOCK>(storage).Sum(sum);"},
      {"reduce_by_shuffles", kCuda, nullptr,
       "for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);\n"
       "if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;  // One barrier, then the same over sums."},
      {"widen_accesses", kCuda, nullptr,
       "struct alignas(16) Pack { T v[{values}]; };\n"
       "Pack p = reinterpret_cast<const Pack*>(in)[i];\n"
       "for (T& v : p.v) v = f(v);\n"
       "reinterpret_cast<Pack*>(out)[i] = p;"},
      {"coarsen_stencil", kCuda, nullptr,
       "for (int r = 0; r < 4 + HALO; ++r) window[r] = in[(y + r) * w + x];  // y steps by 4\n"
       "for (int r = 0; r < 4; ++r) out[(y + r) * w + x] = f(window + r);"},
      {"tile_product", kCuda, nullptr,
       "for (int k0 = 0; k0 < K; k0 += 16) {  // Load As[64][16] and Bs[16][64], between barriers.\n"
       "  for (k < 16) for (i < 4) for (j < 4) c[i][j] += As[4 * ty + i][k] * Bs[k][4 * tx + j];\n"
       "}"},
      {"tile_in_registers", kCuda, nullptr,
       "for (k < BK) for (i < 4) for (j < 4) c[i][j] += As[4 * ty + i][k] * Bs[k][4 * tx + j];"},
      {"pipeline_copies", kCuda, nullptr,
       "__pipeline_wait_prior(0); __syncthreads();\n"
       "__pipeline_memcpy_async(&tiles[(step + 1) % 2][at], next + at, 16); __pipeline_commit();\n"
       "multiply(tiles[step % 2]);"},
      {"keep_between_passes", kCuda, nullptr,
       "float kept[N / BLOCK];  // Unrolled, so that it stays in registers.\n"
       "for (int i = 0; i < N / BLOCK; ++i) kept[i] = row[threadIdx.x + i * BLOCK];"},

      {"uncoalesced", kTriton,
       "Let `tl.arange` run along the tensor's contiguous dimension, and `tl.program_id` along the others.",
       "x = tl.load(ptr + tl.program_id(0) * stride + tl.arange(0, BLOCK))"},
      {"narrow_accesses", kTriton,
       "Give each program more elements, or fewer warps, so that a thread gets {values} or more. Sizes and strides "
       "must be "
       "multiples of 16 for Triton to widen its loads.",
       "kernel[(triton.cdiv(n, 2048),)](x, y, n, BLOCK=2048, num_warps=4)"},
      {"missing_reuse", kTriton, "Let each program make a larger tile of the result, and multiply tiles with `tl.dot`.",
       "acc = tl.dot(tl.load(a_tile), tl.load(b_tile), acc)"},
      {"unpipelined", kTriton, "Launch with `num_stages=3` or more."},
      {"repeated_passes", kTriton, "Load the whole row as one block, and do every pass on that.",
       "row = tl.load(ptr + tl.arange(0, BLOCK), mask=mask)  # BLOCK = triton.next_power_of_2(n)"},
      {"reduction", kTriton, "Add up the blocks elementwise in the loop, and call `tl.sum` once after it."},
      {"bank_conflicts", kTriton,
       "Triton lays out shared memory itself: try other block shapes, and avoid `tl.trans` of large tiles."},
      {"barrier", kTriton, "Use fewer `num_warps`, and call `tl.sum` or `tl.max` once, after the loop."},
      {"dependency_stalls", kTriton, "Use a larger block for each warp, or more `num_stages`."},
      {"small_grid", kTriton, "Launch more programs: use smaller blocks, or split another dimension over the grid."},
      {"low_occupancy", kTriton, "Try other block sizes, `num_warps` and `num_stages`, with `triton.autotune`."},
      {"local_memory", kTriton, "Use smaller blocks or more `num_warps`, so that each tile fits in registers."},
      {"fp64", kTriton, "Keep the tensors and constants in `tl.float32`."},
      {"constant_divisor", kTriton, "Pass the divisor as a `tl.constexpr`."},
      {"instruction_mix", kTriton, "Use `tl.exp2`, `tl.rsqrt` and `tl.fdiv` in place of the `libdevice` functions."},
      {"atomics", kTriton, "Reduce the block with `tl.sum` first, and call `tl.atomic_add` once a program."},
      {"tensor_cores_unused", kTriton, "Multiply the tiles with `tl.dot`, in half precision or TF32."},
      {"attention_library", kTriton, "Call `scaled_dot_product_attention`."},
      {"use_library", kTriton,
       "Tune the block sizes, `num_warps` and `num_stages` with `triton.autotune`, or call `torch.matmul`."},

      {"warp_per_row", kNumba, "Give each row a warp: its lanes take every 32nd element. Launch 32 times the threads.",
       "row = cuda.grid(1) // 32\n"
       "for i in range(cuda.laneid, n, 32): total += x[row, i]\n"
       "for d in (16, 8, 4, 2, 1): total += cuda.shfl_xor_sync(0xFFFFFFFF, total, d)"},
      {"transpose_by_tile", kNumba, nullptr,
       "tile = cuda.shared.array((32, 33), float32)\n"
       "tile[ty, tx] = a[y0 + ty, x0 + tx]; cuda.syncthreads(); b[x0 + ty, y0 + tx] = tile[tx, ty]"},
      {"struct_of_arrays", kNumba, "Store the array transposed, so that the thread's index is the last."},
      {"uncoalesced", kNumba, "Let the first index from `cuda.grid` run along the array's last dimension.",
       "column, row = cuda.grid(2)  # a[row, column]"},
      {"pad_rows", kNumba, nullptr, "tile = cuda.shared.array((ROWS, {row} + {elements}), float32)"},
      {"narrow_accesses", kNumba,
       "Give each thread {values} elements, a grid apart, and load them all before using any."},
      {"reduction", kNumba,
       "Sum many elements in each thread first, in a grid-stride loop, and then use `cuda.shfl_xor_sync`.",
       "for i in range(cuda.grid(1), n, cuda.gridsize(1)): total += x[i]"},
      {"dependency_stalls", kNumba,
       "Give each thread several independent elements, and load them all before using any."},
      {"low_occupancy", kNumba, "Use 128 to 256 threads a block, and less shared memory."},
      {"fp64", kNumba, "Wrap constants in `numba.float32`: a Python float, or an integer division, makes it double."},
      {"constant_divisor", kNumba,
       "Make the divisor a global constant, or launch a grid of as many dimensions as the array."},
      {"instruction_mix", kNumba, "Compile it with `@cuda.jit(fastmath=True)`."},
      {"debug_build", kNumba, "Replace `debug=True, opt=False` with `lineinfo=True`."},
      {"tensor_cores_unused", kNumba, "Hand the arrays to `cupy.matmul`, which takes them without a copy."},

      {"transpose_by_tile", kFortran, nullptr,
       "real, shared :: tile(33, 32)\n"
       "tile(tx, ty) = a(x0 + tx, y0 + ty); call syncthreads(); b(y0 + tx, x0 + ty) = tile(ty, tx)"},
      {"struct_of_arrays", kFortran,
       "Keep each component in an array of its own, or make the thread's index the first."},
      {"uncoalesced", kFortran, "Let `threadIdx%x` run along the array's first index.",
       "i = (blockIdx%x - 1) * blockDim%x + threadIdx%x  ! a(i, j)"},
      {"pad_rows", kFortran, nullptr, "real, shared :: tile({row} + {elements}, COLUMNS)"},
      {"narrow_accesses", kFortran,
       "Give each thread {values} elements, a block apart, and load them all before using any."},
      {"dependency_stalls", kFortran,
       "Give each thread several independent elements, and mark the inputs `intent(in)`."},
      {"reduction", kFortran, "Sum many elements in each thread first, or let a `!$cuf kernel do` loop do the sum."},
      {"fp64", kFortran, "Stay in `real(4)`: write no `d0` literals, and compile without `-r8`."},
      {"instruction_mix", kFortran, "Compile with `-gpu=fastmath`, and make divisors parameters."},
      {"debug_build", kFortran, "Compile with `-O2 -gpu=lineinfo` in place of `-g` or `-gpu=debug`."},

      {"uncoalesced", kOpenAcc,
       "Put `vector` on the loop over the contiguous index: the last in C, the first in Fortran."},
      {"small_grid", kOpenAcc, "Expose more iterations with `collapse`, and drop a small `num_gangs`."},
      {"low_occupancy", kOpenAcc, "Try `vector_length(128)` or 256."},
      {"narrow_accesses", kOpenAcc, "Give each thread {values} iterations, by unrolling the loop or with fewer gangs."},
      {"dependency_stalls", kOpenAcc, "Give each thread several independent iterations, and mark pointers `restrict`."},
      {"missing_reuse", kOpenAcc,
       "Add a `tile` clause, or make the outer loop `seq` and keep its neighbours in scalars."},
      {"instruction_mix", kOpenAcc, "Compile with `-gpu=fastmath`, and make divisors constants."},
      {"atomics", kOpenAcc, "Use a `reduction` clause in place of `atomic`."},
      {"debug_build", kOpenAcc, "Compile with `-O2 -gpu=lineinfo` in place of `-g` or `-gpu=debug`."},
  });
}();

Language language_of(const KernelClass& kernel, const Finding& finding) {
  static const Pattern kFortranFile(R"((?i)\.(cuf|f|for|f\d\d)$)");
  const std::string file = finding.source ? finding.source->file : "";
  if (kernel.caller == Caller::kNumba) return Language::kNumba;
  if (kernel.caller == Caller::kOpenAcc) return Language::kOpenAcc;
  if (file.ends_with(".py") || kernel.has(Trait::kTriton) || kernel.has(Trait::kCompiledByTorch))
    return Language::kTriton;
  const bool is_fortran = file.empty() ? kernel.has(Trait::kFortran) : kFortranFile.found_in(file);
  return is_fortran ? Language::kFortran : Language::kCuda;
}

std::optional<std::string> with_settings(std::string text, const Fix& fix) {
  static const Pattern kUnfilled(R"(\{[a-z_]+\})");
  for (const auto& [name, value] : fix.settings) text = replace_all(text, strf("{{{}}}", name), strf("{}", value));
  return kUnfilled.found_in(text) ? std::nullopt : std::optional(text);
}

}  // namespace

void word_for_language(const KernelClass& kernel, Finding& finding) {
  const Language language = language_of(kernel, finding);
  for (const KernelWording& wording : kKernelWordings) {
    if (wording.language != language || (wording.change != finding.fix.name && wording.change != finding.cause.name()))
      continue;
    if (wording.action != nullptr) finding.action = with_settings(wording.action, finding.fix).value_or(finding.action);
    finding.sketch = with_settings(wording.sketch, finding.fix).value_or("");
    return;
  }
}

}  // namespace hotwarp::diagnose
