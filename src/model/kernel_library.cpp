#include "model/kernel_library.hpp"

#include <array>
#include <utility>
#include <vector>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "model/kernel_name.hpp"

namespace hotwarp::inline model {

std::string_view to_string(Library library) {
  return std::array{"",
                    "NCCL",
                    "a collectives library",
                    "ROCm",
                    "cuDNN",
                    "cuBLAS",
                    "CUTLASS",
                    "FlashAttention",
                    "PyTorch",
                    "cuSPARSE",
                    "cuSOLVER",
                    "cuFFT",
                    "cuRAND",
                    "CUB",
                    "TensorFlow or XLA"}
      .at(static_cast<std::size_t>(library));
}

Library library_of(std::string_view kernel_name) {
  // Only a name's start counts, since a user's own kernel may take a library's types as template arguments. Kernels
  // that merely run the user's functor (Thrust's for_each, Kokkos, RAJA) are the user's. ncu may drop leading
  // namespaces.
  static const std::vector<std::pair<Pattern, Library>> kLibraries{
      {Pattern(R"(^(nccl|rccl|msccl|nvshmem))"), Library::kNccl},
      // DeepEP, vLLM, SGLang, TensorRT-LLM, FlashInfer, Transformer Engine and PyTorch's symmetric memory.
      {Pattern(
           R"(^(deep_ep::(intranode|internode)|(intranode|internode(_ll)?)::(\w*notify_)?(dispatch|combine|barrier)|)"
           R"(([\w<>]+::)*(cross_device_reduce|multimem_\w*(reduce|gather)|(one|two)_?[sS]hot_?[aA]ll_?[rR]educe|allreduce_fusion_kernel|userbuffers_)|)"
           R"(c10d::symmetric_memory::(\S+::)?(barrier|wait_signal|put_signal)_kernel))"),
       Library::kCollectives},
      {Pattern(R"(^(Cijk_|rocblas_|rocprim::|[mM][iI][oO]pen|ck(_tile)?::|igemm_(fwd|bwd|wrw)_))"), Library::kRocm},
      {Pattern(R"(^(\w*cudnn|sm\d+_xmma_(fprop|dgrad|wgrad)|xmma_(new|cudnn)|(implicit|explicit|precomputed)_convolve|)"
               R"(winograd(Forward|Wgrad|_nonfused)|nchwToNhwc|nhwcToNchw|[dw]grad(2d)?_(alg\d_)?engine|bn_[fb]w_|)"
               R"((maxwell|volta|turing|ampere)_\w*(scudnn|gcgemm)))"),
       Library::kCudnn},
      {Pattern(
           R"(^(cublas|[\w:]*kernel\w*<.*\bcublas[A-Z]\w+Params|nvjet_|sm\d+_xmma_|xmma_|(maxwell|volta|turing|ampere|hopper)_\w*(gemm|gemv)|magma_|)"
           R"(gemv(2[NT]|NSP|x|k)|gemmk1_kernel|gemmSN_|splitKreduce_kernel|(internal|gemvx)::(gemvx::)?kernel<|)"
           R"([sdcz]gemm_(largek_lds|\d+x\d+x\d+_[NT]{2})|(axpy|scal)_kernel_(val|ref)<|(dot|nrm2|asum|iamax|reduce_1Block)_kernel<\w+, \S*\d+, ))"),
       Library::kCublas},
      {Pattern(R"(^(cutlass|Kernel2?<cutlass|fmha_cutlass))"), Library::kCutlass},
      {Pattern(R"(^((pytorch_)?flash(::|_fwd_|_bwd_)\w*(kernel|<)|fmha_))"), Library::kFlashAttention},
      {Pattern(
           R"(^(at::|native::|at_cuda_detail::|c10d?::|caffe2::|fbgemm_gpu::|triton_(poi|red|per|tem|for)_|)"
           R"((vectorized_|unrolled_|index_)elementwise_kernel<|elementwise_kernel(_with_index)?<.*(at::|native::|Functor)|)"
           R"(multi_tensor_apply_kernel<|softmax_warp_(for|back)ward<|CatArrayBatchedCopy))"),
       Library::kPyTorch},
      {Pattern(R"(^(cusparse|csrmv_v\d))"), Library::kCusparse},
      {Pattern(R"(^(cusolver|getrf_pivot<|potrf_\w+<))"), Library::kCusolver},
      {Pattern(R"(^(cufft|(regular|vector)_fft\w*<|[sd]pRadix\d))"), Library::kCufft},
      {Pattern(R"(^(gen_sequenced<|generate_seed_pseudo<))"), Library::kCurand},
      {Pattern(R"(^(cub::(\w+::)*)?Device(Reduce|Scan|RadixSort|Select|MergeSort|Histogram|Segmented)\w*Kernel<)"),
       Library::kCub},
      {Pattern(
           R"(^(tensorflow::|Eigen::internal::|xla::|(loop|input)_\w+_fusion(_\d+)?$|wrapped_(add|subtract|multiply|divide|sqrt|broadcast|convert|power|compare|select|reduce|transpose|negate|\w+_fusion)(_\d+)?$))"),
       Library::kXla},
  };
  for (const auto& [pattern, library] : kLibraries) {
    if (pattern.found_in(kernel_name)) return library;
  }
  return Library::kNone;
}

bool is_filler_kernel(std::string_view kernel_name) {
  static const Pattern kFills(
      R"(FillFunctor|distribution_elementwise|arange_cuda|uninitialized_fill|fill_functor|^(cupy_fill|cupy_arange|gen_sequenced|generate_seed))");
  return kFills.found_in(kernel_name);
}

bool is_conversion_kernel(std::string_view kernel_name) {
  static const Pattern kConverts(R"(\w+_copy_kernel|^cupy_copy__|^wrapped_convert)");
  return kConverts.found_in(kernel_name);
}

bool is_optimiser_kernel(std::string_view kernel_name) {
  static const Pattern kUpdates(R"(multi_tensor_apply|(^|[^a-zA-Z])(?i:adamw?|sgd)($|[^a-z]))");
  return kUpdates.found_in(kernel_name);
}

std::string kernel_family(const std::string& kernel_name) {
  static const Pattern kNumbers(R"(\d+)");
  switch (library_of(kernel_name)) {
    case Library::kNone:
      return kernel_name;
    case Library::kCublas:
    case Library::kCudnn:
    case Library::kCutlass:
    case Library::kRocm:
      return contains_any(kernel_name, {"sdpa", "fmha"}) ? "(attention)" : "(matrix product)";
    default:
      return kNumbers.replace_all(short_name(kernel_name), "");
  }
}

LibraryRange library_range(std::string_view range_name) {
  static const Pattern kTunes(R"(^(TSL:)?XlaAutotun)"), kCompiles(R"(^(TSL:)?Xla[A-Z]\w+(:|$))");
  static const Pattern kRuns(
      R"(^(TSL:)?(XlaModule|XlaOp|Thunk):|^(NCCL:)?nccl[A-Z]|^(CCCL:)?(cub|thrust)::|^(cuBLAS\w*:)?cublas(Lt)?[A-Z]|^(cuDNN\w*:)?cudnn[A-Z])");
  if (kRuns.found_in(range_name)) return LibraryRange::kOther;
  if (kTunes.found_in(range_name)) return LibraryRange::kAutotuning;
  return kCompiles.found_in(range_name) ? LibraryRange::kCompilation : LibraryRange::kNone;
}

bool is_communication(std::string_view kernel_name) {
  const Library library = library_of(kernel_name);
  return library == Library::kNccl || library == Library::kCollectives;
}

bool may_communicate(std::string_view kernel_name) {
  return is_communication(kernel_name) ||
         contains_any(to_lower(kernel_name),
                      {"mscclpp", "deep_ep", "cross_device_reduce", "all_reduce", "allreduce", "all_gather",
                       "allgather", "reduce_scatter", "reducescatter", "all_to_all", "alltoall", "userbuffers"});
}

bool is_fp32_matrix_kernel(std::string_view kernel_name) {
  static const Pattern kOnFp32Cores(R"(sgemm|scudnn|_f32f32_f32f32_f32_\w*ffma|simt_s\w*(gemm|fprop|grad))");
  static const Pattern kOnTensorCores(R"(tensorop|tf32|wmma|_[sh](884|1688|16816))");
  return kOnFp32Cores.found_in(kernel_name) && !kOnTensorCores.found_in(kernel_name) &&
         library_of(kernel_name) != Library::kNone;
}

bool is_framework_elementwise(std::string_view kernel_name) {
  static const Pattern kElementwise(R"(^[\w:<>]*elementwise_kernel<|^cupy_\w+__\w+$)");
  return kElementwise.found_in(kernel_name);
}

}  // namespace hotwarp::inline model
