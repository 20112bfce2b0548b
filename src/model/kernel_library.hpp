// What a kernel's name says about who wrote it and what it does.
#pragma once

#include <string>
#include <string_view>

namespace hotwarp::inline model {

enum class Library {
  kNone,
  kNccl,
  kCollectives,
  kRocm,
  kCudnn,
  kCublas,
  kCutlass,
  kFlashAttention,
  kPyTorch,
  kCusparse,
  kCusolver,
  kCufft,
  kCurand,
  kCub,
  kXla
};
std::string_view to_string(Library library);  // "cuBLAS"; empty for none.

// None for code that the user owns.
Library library_of(std::string_view kernel_name);

// It only gives memory its first values: a constant, a count or random numbers.
bool is_filler_kernel(std::string_view kernel_name);

// A framework's copy from one type or layout to another.
bool is_conversion_kernel(std::string_view kernel_name);

// It updates a model's parameters, as far as a name can tell.
bool is_optimiser_kernel(std::string_view kernel_name);

// Equal for the kernels among which a library chooses by the sizes at hand.
std::string kernel_family(const std::string& kernel_name);

// What a library's own NVTX range stands for. Such a range is none of the user's stages.
enum class LibraryRange { kNone, kCompilation, kAutotuning, kOther };
LibraryRange library_range(std::string_view range_name);

// Its time includes waiting for other ranks.
bool is_communication(std::string_view kernel_name);
// Replayed alone, such a kernel waits for ever for its peers. So a name that only suggests it is enough.
bool may_communicate(std::string_view kernel_name);

// A library's matrix product or convolution that runs in FP32 without tensor cores.
bool is_fp32_matrix_kernel(std::string_view kernel_name);

// A framework's kernel that applies one operator to each element.
bool is_framework_elementwise(std::string_view kernel_name);

}  // namespace hotwarp::inline model
