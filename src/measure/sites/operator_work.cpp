#include "measure/sites/operator_work.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "base/format.hpp"
#include "base/text.hpp"
#include "model/kernels/operator_kind.hpp"

namespace hotwarp::measure {
namespace {

using Sizes = std::vector<double>;

double volume_of(const Sizes& sizes) { return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies()); }

Sizes sizes_of(const Operand& operand) { return {operand.shape.begin(), operand.shape.end()}; }

// What is broadcast lies in memory once.
double stored_in(const Operand& operand) {
  double count = 1;
  for (std::size_t i = 0; i < operand.shape.size(); ++i)
    count *= i < operand.strides.size() && operand.strides[i] == 0 ? 1 : static_cast<double>(operand.shape[i]);
  return count;
}

std::vector<Sizes> tensors_of(const Frame& op, std::size_t least_rank) {
  std::vector<Sizes> tensors;
  for (const Operand& operand : op.operands) {
    if (operand.shape.size() >= least_rank) tensors.push_back(sizes_of(operand));
  }
  return tensors;
}

// The operand at a place in the operator's schema; an empty one if there is none.
constexpr std::size_t kAbsent = 99;
const Operand& operand_at(const Frame& op, std::size_t place) {
  static const Operand kNone;
  return place < op.operands.size() ? op.operands[place] : kNone;
}

// A list of one stands for every dimension.
std::optional<double> value_at(const Frame& op, std::size_t place, std::size_t dimension = 0) {
  const std::vector<std::int64_t>& values = operand_at(op, place).values;
  return values.empty() ? std::nullopt : std::optional<double>(values[std::min(dimension, values.size() - 1)]);
}

std::optional<OperatorWork> product_work(const Frame& op) {
  const std::size_t first = contains(op.function, "add") ? 1 : 0;  // After what it adds to.
  const Operand &a = operand_at(op, first), &b = operand_at(op, first + 1);
  const Sizes left = sizes_of(a), right = sizes_of(b);
  if (left.size() < 2 || right.empty() || left.back() <= 0 || left.front() <= 0) return std::nullopt;
  // Groups on the left alone each take their own columns of the right.
  const double groups = contains(op.function, "grouped") && left.size() > right.size() ? left.front() : 1;
  const double columns = right.size() > 1 ? right.back() : 1,
               results = volume_of(left) / left.back() * columns / groups;
  const double packed = a.type.ends_with("_x2") ? 2 : 1;
  return OperatorWork{2 * results * left.back() * packed, stored_in(a) + stored_in(b) + results};
}

// The places of a forward convolution's arguments.
struct ConvolutionSchema {
  std::string_view name;
  std::size_t stride, padding, dilation, transposed = kAbsent;
};
constexpr auto kConvolutions = std::to_array<ConvolutionSchema>({{"cudnn_convolution", 3, 2, 4},
                                                                 {"cudnn_convolution_relu", 3, 4, 5},
                                                                 {"cudnn_convolution_add_relu", 5, 6, 7},
                                                                 {"miopen_convolution", 4, 3, 5},
                                                                 {"_conv_depthwise2d", 4, 5, 6},
                                                                 {"conv_depthwise3d", 4, 5, 6},
                                                                 {"_slow_conv2d_forward", 4, 5, kAbsent},
                                                                 {"convolution", 3, 4, 5, 6},
                                                                 {"_convolution", 3, 4, 5, 6}});

// Null for an operator that the table lacks.
template <class Table>
const typename Table::value_type* schema_of(const Frame& op, const Table& table) {
  const auto found = std::ranges::find_if(table, [&](auto& one) { return op.function == strf("aten::{}", one.name); });
  return found == table.end() ? nullptr : &*found;
}

std::optional<Sizes> output_by_arguments(const Frame& op, const ConvolutionSchema& at, const Sizes& input,
                                         const Sizes& weights) {
  Sizes output{input[0], weights[0]};
  for (std::size_t i = 0; i + 2 < input.size(); ++i) {
    const auto stride = value_at(op, at.stride, i), padding = value_at(op, at.padding, i);
    if (!(stride > 0) || !padding) return std::nullopt;
    const double reach = value_at(op, at.dilation, i).value_or(1) * (weights[i + 2] - 1);
    output.push_back(std::max(0.0, std::floor((input[i + 2] + 2 * *padding - reach - 1) / *stride) + 1));
  }
  return output;
}

// Weights are [outputs, inputs of a group, ...]; in a transposed convolution, [inputs, outputs of a group, ...].
std::optional<OperatorWork> convolution_work(const Frame& op, std::span<const Frame* const> next) {
  const std::vector<Sizes> tensors = tensors_of(op, 3);
  if (tensors.size() < 2 || tensors[0].size() != tensors[1].size() || tensors[1][0] <= 0) return std::nullopt;
  const Sizes &input = tensors[0], &weights = tensors[1];
  const ConvolutionSchema* schema = schema_of(op, kConvolutions);
  const bool is_transposed =
      schema != nullptr ? value_at(op, schema->transposed) == 1 : contains(op.function, "transpose");
  std::optional<Sizes> output =
      schema != nullptr && !is_transposed ? output_by_arguments(op, *schema, input, weights) : std::nullopt;
  for (const Frame* later : next) {
    for (const Sizes& one : tensors_of(*later, input.size())) {
      if (!output && one.size() == input.size() && one[0] == input[0] && one[1] == weights[is_transposed ? 1 : 0])
        output = one;
    }
  }
  if (!output && !is_transposed) return std::nullopt;
  return OperatorWork{2 * volume_of(is_transposed ? input : *output) * volume_of(weights) / weights[0],
                      volume_of(input) + volume_of(weights) + (output ? volume_of(*output) : 0)};
}

// One product for the input's gradient, and one for the weights'.
std::optional<OperatorWork> convolution_backward_work(const Frame& op) {
  constexpr std::size_t kTransposed = 7, kWanted = 10;
  constexpr double kMostColours = 4;  // So few channels are a picture, which needs no gradient.
  const std::vector<Sizes> tensors = tensors_of(op, 3);
  if (tensors.size() < 3 || tensors[2][0] <= 0) return std::nullopt;
  const Sizes &output = tensors[0], &input = tensors[1], &weights = tensors[2];
  const bool is_transposed =
      value_at(op, kTransposed).value_or(output[1] != weights[0] || output[2] > input[2] + weights[2]) > 0;
  const double passes =
      value_at(op, kWanted, 0).value_or(input[1] > kMostColours) + value_at(op, kWanted, 1).value_or(1);
  return OperatorWork{passes * 2 * volume_of(is_transposed ? input : output) * volume_of(weights) / weights[0],
                      passes * (volume_of(input) + volume_of(weights)) + volume_of(output)};
}

// `starts` is followed by the keys' starts, and then by the longest sequences of both.
struct AttentionSchema {
  std::string_view name;
  bool has_heads_first;
  std::size_t causal, starts = kAbsent, window = kAbsent;
};
constexpr auto kAttentions =
    std::to_array<AttentionSchema>({{"scaled_dot_product_attention", true, 5},
                                    {"_scaled_dot_product_flash_attention", true, 4},
                                    {"_scaled_dot_product_flash_attention_backward", true, 11},
                                    {"_scaled_dot_product_efficient_attention", true, 6},
                                    {"_scaled_dot_product_efficient_attention_backward", true, 11},
                                    {"_scaled_dot_product_cudnn_attention", true, 6},
                                    {"_scaled_dot_product_cudnn_attention_backward", true, 14, 9},
                                    {"_cudnn_attention_forward", true, 10, 4},
                                    {"_cudnn_attention_backward", true, 14, 9},
                                    {"_flash_attention_forward", false, 8, 3, 11},
                                    {"_flash_attention_backward", false, 11, 6, 15},
                                    {"_efficient_attention_forward", false, 9, 4, 13},
                                    {"_efficient_attention_backward", false, 14, 6, 18}});

// Two products forward, and five backward, over the pairs of a query and a key that the mask leaves.
std::optional<OperatorWork> attention_work(const Frame& op) {
  const AttentionSchema* schema = schema_of(op, kAttentions);
  const bool is_backward = contains(op.function, "backward");
  const std::size_t first = is_backward ? 1 : 0;
  const Sizes queries = sizes_of(operand_at(op, first)), keys = sizes_of(operand_at(op, first + 1)),
              values = sizes_of(operand_at(op, first + 2));
  if (schema == nullptr || queries.size() < 3 || keys.size() != queries.size() || values.size() != queries.size() ||
      queries.back() <= 0 || value_at(op, schema->window))
    return std::nullopt;
  const Sizes starts = sizes_of(operand_at(op, schema->starts));
  const bool is_packed = starts.size() == 1 && starts.front() > 1;
  const std::size_t along = is_packed ? queries.size() - 3 : schema->has_heads_first ? queries.size() - 2 : 1;
  const double sequences = is_packed ? starts.front() - 1 : 1;
  const double query_length = queries[along] / sequences, key_length = keys[along] / sequences;
  // The lengths of packed sequences are data, unless all are as long as the longest.
  if (is_packed && (value_at(op, schema->starts + 2) != query_length || value_at(op, schema->starts + 3) != key_length))
    return std::nullopt;
  constexpr std::size_t kOldArguments = 13;  // In PyTorch 2.1, this operator has one fewer before the mask.
  const bool is_old = op.function == "aten::_efficient_attention_forward" && op.operands.size() <= kOldArguments;
  const std::optional<double> mask = value_at(op, schema->causal - (is_old ? 1 : 0));
  const bool is_causal = mask > 0;
  if (is_causal && query_length != key_length) return std::nullopt;  // Operators differ in which corner they mask.
  const double pairs = volume_of(queries) / queries.back() * (is_causal ? (key_length + 1) / 2 : key_length);
  const double width = is_backward ? 3 * queries.back() + 2 * values.back() : queries.back() + values.back();
  const double outputs = volume_of(queries) / queries.back() * values.back();
  return OperatorWork{2 * pairs * width,
                      (is_backward ? 2 : 1) * (volume_of(queries) + volume_of(keys) + volume_of(values) + outputs),
                      !mask && query_length == key_length};
}

}  // namespace

double OperatorWork::bytes(MathType type) const {
  using enum MathType;
  return elements * (type == kFp64 ? 8 : type == kHalf ? 2 : type == kFp8 || type == kFp4 ? 1 : 4);  // FP4 is in pairs.
}

std::optional<double> OperatorWork::roof_ns(MathType type, const GpuFacts& gpu) const {
  const auto peak = gpu.peak_flop_per_s.find(type);
  if (peak == gpu.peak_flop_per_s.end() || !(gpu.dram_bytes_per_s > 0)) return std::nullopt;
  return 1e9 * std::max(flops / peak->second, bytes(type) / *gpu.dram_bytes_per_s);
}

std::optional<OperatorWork> work_of(const Frame& op, std::span<const Frame* const> next) {
  switch (op.operands.empty() ? OperatorKind::kOther : kind_of_operator(op.function)) {
    case OperatorKind::kMatrixProduct:
      return product_work(op);
    case OperatorKind::kConvolution:
      return contains(op.function, "backward") ? convolution_backward_work(op) : convolution_work(op, next);
    case OperatorKind::kAttention:
      return attention_work(op);
    default:
      return std::nullopt;
  }
}

}  // namespace hotwarp::measure
