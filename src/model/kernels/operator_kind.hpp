// What a kernel or a framework's operator does.
#pragma once

#include <cstdint>
#include <string_view>

#include "model/kernels/gpu_facts.hpp"

namespace hotwarp::inline model {

enum class OperatorKind : std::uint8_t {
  kMatrixProduct,
  kConvolution,
  kAttention,
  kSoftmax,
  kNormalisation,
  kReduction,
  kIndexing,
  kConversion,
  kElementwise,
  kCommunication,
  kTransfer,
  kOther,
};
std::string_view to_string(OperatorKind kind);  // "matrix product"

constexpr bool multiplies_matrices(OperatorKind kind) { return kind <= OperatorKind::kAttention; }

// Other, where only its kernels can tell.
OperatorKind kind_of_operator(std::string_view operator_name);

}  // namespace hotwarp::inline model
