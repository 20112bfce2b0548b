#include "diagnose/program/wording.hpp"

#include <array>

#include "base/text.hpp"

namespace hotwarp::diagnose {
namespace {

struct Wording {
  std::string_view fix;
  Caller caller;
  const char* action;
};

constexpr auto kWordings = [] {
  using enum Caller;
  return std::to_array<Wording>({
      {"allow_tf32", kJax, "Compute in `bfloat16`, or set `jax_default_matmul_precision` to `tensorfloat32`."},
      {"allow_tf32", kCuPy, "Set `CUPY_TF32=1` in the environment, or multiply `float16` arrays."},
      {"avoid_casts", kJax, "Keep the arrays in one `dtype`, and convert inside `jax.jit`, where XLA fuses it."},
      {"avoid_casts", kCuPy, "Keep the arrays in one `dtype` and order, and drop `.astype()` and `.copy()`."},
      {"batch_products", kJax, "Stack the operands, and map the product over them with `jax.vmap`."},
      {"batch_products", kCuPy, "Stack the operands in three dimensions, and call `cupy.matmul` once."},
      {"cuda_graph", kJax, "Run several steps in one call, with `jax.lax.scan` or `fori_loop` inside `jax.jit`."},
      {"cuda_graph", kCuPy,
       "Join the elementwise operations with `@cupy.fuse`, or record the step once with `Stream.begin_capture()` and "
       "launch that graph."},
      {"cuda_graph", kNumba, "Merge the kernels, or move the loop over launches into one kernel."},
      {"cuda_graph", kOpenAcc, "Merge neighbouring loops into one `parallel` region, and launch with `async`."},
      {"drop_waits", kJax, "Keep `float()`, `.item()`, `print` and `block_until_ready()` out of the step."},
      {"drop_waits", kCuPy, "Keep `.get()`, `float()`, boolean masks and an `if` on an array out of the loop."},
      {"drop_waits", kNumba, "Call `copy_to_host()` and `cuda.synchronize()` only every few iterations."},
      {"drop_waits", kOpenAcc, "Put `async` on the compute regions, and `wait` only where the host reads a result."},
      {"fuse_kernels", kJax,
       "Put the whole step, with the optimiser's update, under one `jax.jit`, so that XLA fuses it."},
      {"fuse_kernels", kCuPy, "Put each chain in one `@cupy.fuse` function or `ElementwiseKernel`."},
      {"fuse_kernels", kNumba, "Do each chain in one `@cuda.jit` kernel that calls `device=True` functions."},
      {"fuse_kernels", kOpenAcc, "Merge the loops of each chain into one, with the intermediate values `private`."},
      {"half_precision", kJax, "Cast the operands to `bfloat16`, and keep the parameters and the sums in `float32`."},
      {"half_precision", kCuPy, "Multiply `float16` arrays."},
      {"keep_on_device", kJax, "Call `jax.device_put` once, and pass on what a step returns without `np.asarray`."},
      {"keep_on_device", kCuPy, "Call `cupy.asarray` once before the loop, and `.get()` once after it."},
      {"keep_on_device", kNumba,
       "Pass arrays from `cuda.to_device`, made once before the loop, and call `copy_to_host()` after it."},
      {"keep_on_device", kOpenAcc, "Put a `data` region around the loop, and mark the arrays `present` inside it."},
      {"overlap_copies", kJax, "Call `jax.device_put` on the next batch before this one's step."},
      {"overlap_copies", kCuPy, "Give consecutive chunks to two or three `cupy.cuda.Stream`s, from pinned arrays."},
      {"overlap_copies", kNumba, "Give consecutive chunks to two or three `cuda.stream()`s, from pinned arrays."},
      {"overlap_copies", kOpenAcc, "Give consecutive chunks to two or three `async` queues, with their `update`s."},
      {"overlap_kernels", kNumba, "If they are independent, launch them on four `cuda.stream()`s, or as one grid."},
      {"overlap_kernels", kOpenAcc, "If they are independent, give them four `async` queues, or `collapse` them."},
      {"pack_copies", kJax, "Stack the small arrays in NumPy, and call `jax.device_put` once."},
      {"pack_copies", kCuPy, "Stack the small arrays in NumPy, and call `cupy.asarray` once."},
      {"pack_copies", kNumba, "Stack the small arrays and call `cuda.to_device` once; pass scalars as arguments."},
      {"pack_copies", kOpenAcc, "Keep the data in a `data` region, and `update` whole arrays, not pieces."},
      {"pin_memory", kJax, "Keep the data on the device with `jax.device_put`, or send it in a narrower `dtype`."},
      {"pin_memory", kCuPy, "Make the host arrays once with `cupyx.empty_pinned`, and copy with `.get(out=...)`."},
      {"pin_memory", kNumba, "Make the host arrays once with `cuda.pinned_array`."},
      {"pin_memory", kOpenAcc, "Compile with `-gpu=mem:separate:pinnedalloc` (`-gpu=pinned` before 24.5)."},
      {"reuse_buffers", kJax, "Leave `XLA_PYTHON_CLIENT_ALLOCATOR` unset, so that XLA keeps its memory."},
      {"reuse_buffers", kCuPy,
       "Leave the memory pool on, and drop `free_all_blocks()`; write into arrays with `out=`."},
      {"reuse_buffers", kNumba, "Make the arrays once with `cuda.device_array`, and reuse them."},
      {"reuse_buffers", kOpenAcc, "Allocate once, with `enter data create` before the loop."},
      {"stop_recompiling", kJax,
       "`jax_log_compiles` says why. Pad to a few shapes, and pass values that vary as arrays."},
      {"stop_recompiling", kCuPy, "Build each `RawKernel` once, and pass what varies as arguments."},
      {"stop_recompiling", kNumba,
       "Define each `@cuda.jit` kernel once, outside the loop, and keep its argument types."},
  });
}();

}  // namespace

// Programs mix frameworks. PyTorch's operators, if there are any, drive the rest; else the longest kernel that tells.
Caller find_caller(const ProcessReport& report, const Environment& environment) {
  Caller caller = Caller::kNative;
  for (const KernelStats& kernel : report.kernels) {
    if (kernel.caller == Caller::kPyTorch || kernel.launched_by.starts_with("aten::")) return Caller::kPyTorch;
    if (caller == Caller::kNative) caller = kernel.caller;
  }
  const bool is_script = !environment.program.empty() && contains_any(environment.program.front(), {"python", "julia"});
  return caller == Caller::kNative && is_script ? Caller::kOtherFramework : caller;
}

void reword(Advice& advice, Caller caller) {
  for (const Wording& wording : kWordings) {
    if (wording.caller == caller && wording.fix == advice.fix.name) advice.action = wording.action;
  }
}

}  // namespace hotwarp::diagnose
