#include "model/call_sites.hpp"

#include <utility>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace hotwarp::inline model {
namespace {

// PyTorch's profiler cuts a path down to what follows its entry in sys.path, so there packages go by name.
// From 3.13, the interpreter calls a constructor from a frame whose file is "__init__".
bool is_python_library(const std::string& path) {
  static const Pattern kInstalled(
      R"(^<(frozen|string|eval_with_key|built-in)|^__init__$|-packages/|/lib(64)?/python3[\d.]*t?/|triton/cache/)");
  static const Pattern kPackage(
      R"(^(torch(vision|audio|codec|ao|metrics|rec|titan|tune|text|data|_(geometric|scatter|sparse|tensorrt|xla))?|)"
      R"(functorch|triton|transformers|diffusers|accelerate|peft|trl|datasets|timm|(pytorch_)?lightning\w*|)"
      R"(deepspeed|megatron|apex|flash_attn|xformers|einops|vllm|sglang|numpy|scipy|pandas|sklearn|PIL|tqdm|IPython|)"
      R"(ipykernel|tornado|asyncio|concurrent|multiprocessing|importlib|collections|logging|unittest|_?pytest|pluggy)/|)"
      R"(^(threading|runpy|contextlib|functools|queue|selectors|typing(_extensions)?|enum|abc|copy|weakref|inspect|)"
      R"(random|os|re|warnings|dataclasses|_collections_abc|ipykernel_launcher)\.py$)");
  const std::string file = replace_all(path, "\\", "/");
  return file.empty() || kInstalled.found_in(file) || kPackage.found_in(file);
}

// By the module or, where the library is linked statically, by a function of its API.
std::string_view library_of(const Frame& frame) {
  static const std::vector<std::pair<Pattern, std::string_view>> kLibraries{
      {Pattern(R"(^(libcublas(Lt)?([.-]|_static)|cublas(LtMat\w+|\w+(_v2|_64|Ex|Batched))$))"), "cuBLAS"},
      {Pattern(R"(^(libcudnn\w*([.-]|_static)|cudnn(BackendExecute|\w+(Forward|Backward\w*))$))"), "cuDNN"},
      {Pattern(R"(^(libcusparse(Lt)?([.-]|_static)|cusparseSp[A-Z]))"), "cuSPARSE"},
      {Pattern(R"(^(libcusolver(M[gp])?([.-]|_static)|cusolver(Dn|Sp)[A-Z]))"), "cuSOLVER"},
      {Pattern(R"(^(libcufft(w|Mp)?([.-]|_static)|cufft(Xt)?Exec))"), "cuFFT"},
      {Pattern(R"(^(libcurand([.-]|_static)|curandGenerate))"), "cuRAND"},
      {Pattern(R"(^libcudss[.-])"), "cuDSS"},
      {Pattern(R"(^libcutensor(Mg)?[.-])"), "cuTENSOR"},
      {Pattern(R"(^libnpp\w+[.-])"), "NPP"},
      {Pattern(R"(^libnvjpeg[.-])"), "nvJPEG"},
      {Pattern(R"(^libnccl[.-])"), "NCCL"},
      {Pattern(R"(^libtorch_cuda\w*\.)"), "PyTorch"},
  };
  const std::string_view library = first_match(kLibraries, frame.module.substr(frame.module.rfind('/') + 1), {});
  return library.empty() && frame.file.empty() ? first_match(kLibraries, frame.function, {}) : library;
}

FrameClass class_of_native(const Frame& frame) {
  static const Pattern kModule(
      R"(^/(usr/)?lib|-packages/|/cuda[^/]*/(.+/)?lib(64)?/lib[^/]*$|/hpc_sdk/|/(lib)?python3[^/]*(/lib-dynload/|$)|)"
      R"(/lib(cu(da(rt|for\w*)?|pti|file|df|ml|graph|vs|statevec)[.-]|nv|acc|mpi|gomp|stdc\+\+|c\.)[^/]*$)");
  static const Pattern kRuntimeModule(R"(/lib(cuda|cudart|cupti|ToolsInjection64)[.-][^/]*$)"),
      kTriton(R"(/\.?triton/)");
  static const Pattern kRuntimeFunction(R"(^(_*cuda[A-Z]|__cudart|libcudart_static|__(wrapper__)?device_stub))");
  // A symbol stays mangled if it is very long, as those of templates are.
  static const Pattern kFunction(
      R"(^(_start$|(thrust|cub|cuda|std|Kokkos|RAJA|cutlass)::|_ZZ?NK?\d(thrust|cub|Kokkos|RAJA)\d))");
  const bool has_users_source = !frame.file.empty() && !is_library_source(frame.file);
  FrameClass own{.library = library_of(frame),
                 .is_runtime = kRuntimeModule.found_in(frame.module) ||
                               (!has_users_source && kRuntimeFunction.found_in(frame.function)),
                 .is_triton = kTriton.found_in(frame.module)};
  own.is_users = own.library.empty() && !own.is_runtime && !own.is_triton && !frame.function.empty() &&
                 (has_users_source || frame.file.empty()) && !kModule.found_in(frame.module) &&
                 !kFunction.found_in(frame.function);
  return own;
}

}  // namespace

std::string shapes_text(const std::vector<Operand>& operands) {
  std::string text;
  for (const Operand& operand : operands) {
    for (std::size_t i = 0; i < operand.shape.size(); ++i)
      text += (i > 0 ? "x" : text.empty() ? "" : ", ") + std::to_string(operand.shape[i]);
  }
  return text;
}

Index CallSites::frame(const Frame& frame) {
  const auto [entry, is_new] = frame_numbers_.try_emplace(frame, frames_.size());
  if (is_new) frames_.push_back(frame), classes_.push_back(classify(frame));
  return entry->second;
}

Index CallSites::site(Index caller, Index frame) {
  return site_numbers_.get({caller, frame}, [&] {
    sites_.push_back({caller, frame});
    return static_cast<Index>(sites_.size() - 1);
  });
}

// Its cache may lie anywhere. A file there is named by a hash, in a folder that is named by the hash's first letters.
bool is_generated_source(std::string_view file) {
  static const Pattern kFile(R"((torchinductor_[^/\\]*[/\\]\w\w[/\\]c\w+|(^|[/\\])c[a-z2-7]{51})\.py$)");
  return kFile.found_in(file);
}

bool is_library_source(std::string_view file) {
  static const Pattern kFile(
      R"(^/usr/(local/)?include/|/include/(crt/|cuda/|cuda_(runtime|fp|bf)\w*\.h)|/(thrust|cub|libcudacxx|cccl|desul|sysdeps)/|)"
      R"(/include/(c\+\+|RAJA|camp|mdspan)/|/experimental/__p\d+_bits/|/Kokkos(Exp|Blas\d?|Sparse|Kernels|Batched)?_\w+\.[ch]pp$|)"
      R"(tmpxft_|\.stub\.c$|nvcc_internal_)");
  return kFile.found_in(file);
}

FrameClass classify(const Frame& frame) {
  static const Pattern kTuner(R"((?i)autotun|do_bench|benchmarking|compile_fx|convert_frame|cudnnFind)");
  FrameClass own = frame.kind == Frame::Kind::kNative ? class_of_native(frame) : FrameClass();
  if (frame.kind == Frame::Kind::kPython) {
    own.is_triton = contains(frame.file, "triton/runtime/");
    own.is_generated = is_generated_source(frame.file);
    own.is_users = !own.is_generated && !is_python_library(frame.file);
  }
  own.is_autotuner = !own.is_users && (kTuner.found_in(frame.file) || kTuner.found_in(frame.function));
  return own;
}

}  // namespace hotwarp::inline model
