#include "model/kernels/kernel_class.hpp"

#include <optional>
#include <utility>
#include <vector>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "model/frame_names.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::inline model {
namespace {

constexpr std::string_view kNccl = "NCCL", kCollectives = "a collectives library", kPyTorch = "PyTorch",
                           kXla = "TensorFlow or XLA";

// No user puts a kernel in these namespaces, or calls it as these generators and collectives do. Only a name's start
// counts, since a user's own kernel may take a library's types as template arguments.
std::string_view library_by_namespace(std::string_view name) {
  static const std::vector<std::pair<Pattern, std::string_view>> kLibraries{
      {Pattern(R"(^([nr]ccl(Dev|Sym|Kernel)|nvshmemi_))"), kNccl},
      // DeepEP, vLLM, SGLang, TensorRT-LLM, FlashInfer, Transformer Engine and PyTorch's symmetric memory.
      {Pattern(
           R"(^(deep_ep::(intranode|internode)|(intranode|internode(_ll)?)::(\w*notify_)?(dispatch|combine|barrier)|)"
           R"(([\w<>]+::)*(cross_device_reduce|multimem_\w*(reduce|gather)|(one|two)_?[sS]hot_?[aA]ll_?[rR]educe|allreduce_fusion_kernel|userbuffers_)|)"
           R"(c10d::symmetric_memory::(\S+::)?(barrier|wait_signal|put_signal)_kernel))"),
       kCollectives},
      {Pattern(R"(^(rocprim|ck|ck_tile)::)"), "ROCm"},
      {Pattern(R"(^cutlass::)"), "CUTLASS"},
      {Pattern(R"(^((at|at_cuda_detail|c10d?|caffe2|fbgemm_gpu)::|_ZN2at|triton_(poi|red|per|tem|for)_))"), kPyTorch},
      {Pattern(R"(^cub::)"), "CUB"},
      {Pattern(R"(^thrust::)"), "Thrust"},
      {Pattern(R"(^Kokkos::)"), "Kokkos"},
      {Pattern(R"(^RAJA::)"), "RAJA"},
      {Pattern(R"(^(tensorflow|xla)::)"), kXla},
  };
  return first_match(kLibraries, name, {});
}

// A guess, for inputs that have nothing better. ncu may drop leading namespaces.
std::string_view library_by_name(std::string_view name) {
  static const std::vector<std::pair<Pattern, std::string_view>> kLibraries{
      {Pattern(R"(^(nccl|rccl|msccl|nvshmem))"), kNccl},
      {Pattern(R"(^(Cijk_|rocblas_|[mM][iI][oO]pen|igemm_(fwd|bwd|wrw)_))"), "ROCm"},
      {Pattern(R"(^(\w*cudnn|sm\d+_xmma_(fprop|dgrad|wgrad)|xmma_(new|cudnn)|(implicit|explicit|precomputed)_convolve|)"
               R"(winograd(Forward|Wgrad|_nonfused)|nchwToNhwc|nhwcToNchw|[dw]grad(2d)?_(alg\d_)?engine|bn_[fb]w_|)"
               R"((maxwell|volta|turing|ampere)_\w*(scudnn|gcgemm)))"),
       "cuDNN"},
      {Pattern(
           R"(^(cublas|nvjet_|sm\d+_xmma_|xmma_|(maxwell|volta|turing|ampere|hopper)_\w*(gemm|gemv)|magma_|)"
           R"(gemv(2[NT]|NSP|x|k|mv_r)_?(\w\w_)?kernel|gemmk1_kernel|gemmSN_|splitKreduce_kernel|(internal|gemvx)::(gemvx::)?kernel<|)"
           R"([sdcz]gemm_(largek_lds|\d+x\d+x\d+_[NT]{2})|(axpy|scal)_kernel_(val|ref)<|(dot|nrm2|asum|iamax|reduce_1Block)_kernel<\w+, \S*\d+, ))"),
       "cuBLAS"},
      {Pattern(R"(^(cutlass|Kernel2?<cutlass|fmha_cutlass))"), "CUTLASS"},
      {Pattern(R"(^((pytorch_)?flash(::|_fwd_|_bwd_)\w*(kernel|<)|fmha_))"), "FlashAttention"},
      {Pattern(R"(^(native::|(vectorized_|unrolled_|index_)elementwise_kernel<|)"
               R"(elementwise_kernel(_with_index)?<.*(at::|native::|Functor|gpu_kernel_impl)|)"
               R"(multi_tensor_apply_kernel<|softmax_warp_(for|back)ward<|CatArrayBatchedCopy))"),
       kPyTorch},
      {Pattern(R"(^(cusparse|csrmv_v\d))"), "cuSPARSE"},
      {Pattern(R"(^(cusolver|getrf_pivot<|potrf_\w+<))"), "cuSOLVER"},
      {Pattern(R"(^(cufft|(regular|vector)_fft\w*<|[sd]pRadix\d))"), "cuFFT"},
      {Pattern(R"(^(gen_(sequenced|quasi|mtgp)\w*<|generate_seed_pseudo<))"), "cuRAND"},
      {Pattern(R"(^Device(Reduce|Scan|RadixSort|Select|MergeSort|Histogram|Segmented)\w*Kernel<)"), "CUB"},
      {Pattern(
           R"(^(Eigen::internal::|(loop|input)_\w+_fusion(_\d+)?$|gemm_fusion_dot\w*$|wrapped_(add|subtract|multiply|divide|sqrt|broadcast|convert|power|compare|select|reduce|transpose|negate|\w+_fusion)(_\d+)?$))"),
       kXla},
  };
  return first_match(kLibraries, name, {});
}

// These types are in no public header.
std::string_view library_by_types(std::string_view signature) {
  static const std::vector<std::pair<Pattern, std::string_view>> kLibraries{
      {Pattern(R"(\bcublas([A-Z]\w+Params|GemvTensor))"), "cuBLAS"},
      {Pattern(R"(\bcusparse[A-Z]\w+Params)"), "cuSPARSE"},
  };
  return first_match(kLibraries, signature, {});
}

// A framework's loop is the user's if it runs the user's code, which a name that was cut short may hide.
bool runs_users_code(std::string_view name) {
  return is_frameworks_loop(name) && (!name.ends_with('>') || contains_any(name, {"…", "..."}) || callable_of(name));
}

std::string_view owner_of(const KernelLaunch& launch, std::string_view name, std::string_view signature) {
  const bool is_users = launch.owner && launch.owner->empty();
  // PyTorch has other libraries built in, and their names tell them apart.
  const bool is_pytorchs = launch.owner == kPyTorch || launch.launched_by.starts_with("aten::");
  if (launch.owner && !is_users && launch.owner != kPyTorch) return *launch.owner;
  if (launch.owner != kPyTorch && runs_users_code(name)) return "";
  std::string_view library = library_by_namespace(name);
  if (!library.empty() || is_users) return library;
  library = library_by_name(name);
  if (library.empty()) library = library_by_types(signature);
  return library.empty() && is_pytorchs ? kPyTorch : library;
}

Caller caller_of(std::string_view name, std::string_view library) {
  // NVIDIA's compilers name a region after its function and line, and GCC's number it.
  static const Pattern kRegion(R"(^\w+_\d+_gpu(__?red)?$|\$_omp_fn\$\d)");
  if (library == kPyTorch) return Caller::kPyTorch;
  if (library == kXla)
    return starts_with_any(name, {"tensorflow::", "Eigen::"}) ? Caller::kOtherFramework : Caller::kJax;
  if (!library.empty()) return Caller::kNative;
  if (name.starts_with("cupy_")) return Caller::kCuPy;
  if (name.starts_with("cudapy::") || contains(name, "[abi:v")) return Caller::kNumba;
  return kRegion.found_in(name) ? Caller::kOpenAcc : Caller::kNative;
}

void add_traits(std::string_view name, std::string_view signature, bool is_librarys, KernelClass& kernel) {
  using enum Trait;
  static const std::vector<std::pair<Pattern, Trait>> kTraits{
      {Pattern(R"(^(nccl|rccl|msccl|nvshmem)|(?i:mscclpp|deep_ep|cross_device_reduce|all_?(reduce|gather)|)"
               R"(reduce_?scatter|all_?to_?all|userbuffers))"),
       kMayCommunicate},
      {Pattern("Fused(Adam|Sgd|Optimizer)"), kFusedOptimiser},
      {Pattern("^triton_"), kCompiledByTorch},
      {Pattern("_$"), kFortran},  // As nvfortran ends a symbol.
      {Pattern("^wrapped_"), kOutsideJit},
      {Pattern(R"(FillFunctor|distribution_elementwise|arange_cuda|uninitialized_fill|fill_functor|__fill::|)"
               R"(View(Fill|ValueFunctor)|^(cupy_fill|cupy_arange|gen_sequenced|generate_seed))"),
       kFills},
      {Pattern(R"(\w+_copy_kernel|^cupy_copy__|^wrapped_convert)"), kCopies},
      {Pattern(R"(^[\w:<>]*elementwise_kernel<|^cupy_\w+__\w+$|::transform_kernel<|ary_transform_f<)"), kOneOperator},
      {Pattern("^(volta|maxwell)"), kBeforeTf32},
      {Pattern(R"((tensorop|wmma)\w*_align[12]\b)"), kUnaligned},
      {Pattern("^[nr]ccl.*SendRecv"), kPointToPoint},
      {Pattern("splitKreduce"), kFinishesSplit},
      {Pattern("nchwToNhwc|nhwcToNchw"), kChangesLayout},
      {Pattern("batch_norm_(collect_statistics|backward)_kernel<|bn_(fw_tr|bw)_1C11_"), kNormalisesNchw},
      {Pattern(R"(LogSoftMax|softmax_warp_\w+<.*, (\(int\))?\d+, (true|\(bool\)1))"), kLogSoftmax},
      {Pattern("(?i:backward)"), kBackward},
      {Pattern("multi_tensor_apply_kernel"), kTakesLists},
      {Pattern("Lerp|TernaryOp"), kInterpolates},
      {Pattern("vectorized_gather|indexSelect|index_kernel_impl|scatter_gather.*TensorAssign"), kGathers},
      {Pattern("indexFunc|scatter_gather.*ReduceAdd|scatter_add"), kScatterAdds},
  };
  static const Pattern kUpdates(R"(multi_tensor_apply|(^|[^a-zA-Z])(?i:adamw?|sgd)($|[^a-z]))");
  static const Pattern kOnFp32Cores(R"(sgemm|scudnn|_f32f32_f32f32_f32_\w*ffma|simt_s\w*(gemm|fprop|grad))");
  // Some that are named for FP32 sum in it, but are given half precision.
  static const Pattern kHasOtherInputs(R"(tensorop|tf32|wmma|_[sh](884|1688|16816)|fp16_|(?i:half|bfloat16))");
  const auto set = [&](Trait trait) { kernel.traits.set(static_cast<std::size_t>(trait)); };
  for (const auto& [pattern, trait] : kTraits) {
    if ((is_librarys || trait < kFills) && pattern.found_in(name)) set(trait);
  }
  if (kernel.communicates()) set(kMayCommunicate);
  if (kUpdates.found_in(signature)) set(kUpdatesModel);
  if (is_librarys && kOnFp32Cores.found_in(name) && !kHasOtherInputs.found_in(name)) set(kOffTensorCores);
}

OperatorKind kind_by_name(std::string_view name) {
  using enum OperatorKind;
  static const std::vector<std::pair<Pattern, OperatorKind>> kKinds{
      {Pattern(R"(^triton_poi_|^loop_\w+_fusion|multi_tensor_apply)"), kElementwise},
      {Pattern(R"(^triton_(red|per)_|^input_reduce)"), kReduction},
      {Pattern(R"(flash|fmha|sdpa)"), kAttention},
      {Pattern(R"(nchwToNhwc|nhwcToNchw|CatArray|^wrapped_transpose|^input_transpose)"), kConversion},
      {Pattern(R"(bn_[fb]w|(?i:(batch|layer|group|rms)_?norm)|GammaBeta|RowwiseMoments)"), kNormalisation},
      {Pattern(R"(fprop|[dw]grad|convolve|conv_depthwise|winograd|scudnn)"), kConvolution},
      {Pattern(R"(gemm|gemv|nvjet|splitKreduce|^Cijk_|^triton_tem_)"), kMatrixProduct},
      {Pattern(R"((?i:softmax))"), kSoftmax},
      {Pattern(R"(index(_|Select|Func|ing)|gather|scatter|embedding)"), kIndexing},
      {Pattern(R"((?i:reduce)|nrm2|dot_kernel|^cupy_(sum|max|min|mean))"), kReduction},
      {Pattern(R"(elementwise|dropout|masked_scale|^wrapped_|^cupy_\w+__|(axpy|scal)_kernel)"), kElementwise},
  };
  return first_match(kKinds, name, kOther);
}

MathType type_by_name(std::string_view name) {
  using enum MathType;
  static const std::vector<std::pair<Pattern, MathType>> kTypes{
      {Pattern(R"(conv_depthwise\w+<.*\b(float|Half|BFloat16)\b)"), kFp32},  // PyTorch's own, with no tensor cores.
      {Pattern(R"(e2m1|xf4_)"), kFp4},                                       // Its scales are FP8.
      {Pattern(R"(e4m3|e5m2|^nvjet_(sm\d+_)?[qr])"), kFp8},
      {Pattern(R"(f16|fp16|(?i:half|bfloat16)|_h(884|1688|16816)|hgemm|^nvjet_(sm\d+_)?[ht])"), kHalf},
      {Pattern(R"(tf32|tensorop_s1688|^nvjet_(sm\d+_)?s)"), kTf32},
      {Pattern(R"(dgemm|f64|_d884|\bdouble\b)"), kFp64},
      {Pattern(R"(^fmha_cutlass._f32|^(gemv|gemmSN|gemmk1|(internal|gemvx)::).*\bfloat\b)"), kFp32},
  };
  return first_match(kTypes, name, kUnknown);
}

}  // namespace

KernelClass classify(const KernelLaunch& launch) {
  const std::string name = kernel_name(launch), signature = signature_of(launch);
  KernelClass kernel{.library = std::string(owner_of(launch, name, signature))};
  kernel.caller = caller_of(name, kernel.library);
  if (kernel.library == kNccl || kernel.library == kCollectives) kernel.kind = OperatorKind::kCommunication;
  // CuPy generates its kernels from the user's expressions, but names them itself.
  const bool is_librarys = !kernel.library.empty() || kernel.caller == Caller::kCuPy;
  add_traits(name, signature, is_librarys, kernel);
  kernel.traits[static_cast<std::size_t>(Trait::kTriton)] = launch.is_triton;
  if (!is_librarys || kernel.communicates()) return kernel;
  kernel.kind = kernel.has(Trait::kCopies) ? OperatorKind::kConversion : kind_by_name(name);
  if (multiplies_matrices(kernel.kind))
    kernel.type = kernel.has(Trait::kOffTensorCores) ? MathType::kFp32 : type_by_name(name);
  return kernel;
}

bool has_library_name(std::string_view kernel_name) {
  return !library_by_namespace(kernel_name).empty() || !library_by_name(kernel_name).empty();
}

std::string kernel_family(const std::string& kernel_name, const KernelClass& kernel) {
  static const Pattern kNumbers(R"(\d+)"), kChoosesBySize("^(cuBLAS|cuDNN|CUTLASS|ROCm)$");
  if (kernel.library.empty()) return kernel_name;
  if (!kChoosesBySize.found_in(kernel.library)) return kNumbers.replace_all(short_name(kernel_name), "");
  return kernel.kind == OperatorKind::kAttention ? "(attention)" : "(matrix product)";
}

}  // namespace hotwarp::inline model
