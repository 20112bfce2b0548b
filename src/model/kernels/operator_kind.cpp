#include "model/kernels/operator_kind.hpp"

#include <array>
#include <utility>
#include <vector>

#include "base/pattern.hpp"

namespace hotwarp::inline model {

std::string_view to_string(OperatorKind kind) {
  return std::array{"matrix product", "convolution", "attention",   "softmax",       "normalisation", "reduction",
                    "indexing",       "conversion",  "elementwise", "communication", "transfer",      "other"}
      .at(static_cast<std::size_t>(kind));
}

OperatorKind kind_of_operator(std::string_view operator_name) {
  using enum OperatorKind;
  static const std::vector<std::pair<Pattern, OperatorKind>> kKinds{
      {Pattern(R"(^aten::(_scaled_|_int_|(_scaled)?_grouped_)?(add|badd)?(b?mm|mv)(_activation|_v2)?$)"),
       kMatrixProduct},
      {Pattern(R"(^aten::\w*conv(olution|_depthwise|\dd))"), kConvolution},
      {Pattern(R"(^aten::\w*attention)"), kAttention},
      {Pattern(R"(^aten::\w*softmax)"), kSoftmax},
      {Pattern(R"(^aten::\w*(batch|layer|group|rms)_norm)"), kNormalisation},
      {Pattern(R"(^aten::_?(index|gather|scatter|embedding|take))"), kIndexing},
      {Pattern(R"(^(c10d|nccl|_c10d_functional):)"), kCommunication},
  };
  return first_match(kKinds, operator_name, kOther);
}

}  // namespace hotwarp::inline model
