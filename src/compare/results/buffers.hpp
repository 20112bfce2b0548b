// Holds the memory that a kernel left against what the original leaves.
#pragma once

#include <optional>

#include "compare/results/ledger.hpp"
#include "inject/replay/image.hpp"

namespace hotwarp::compare {

struct Buffer {
  enum class Type { kUnknown, kInteger, kHalf, kBfloat, kFloat, kDouble };

  std::string name;
  std::uint64_t offset = 0, bytes = 0;  // In an image.
  Type type = Type::kUnknown;
  std::uint32_t integer_bytes = 4;
  bool is_read_only = false;   // By its type, or since it holds pointers.
  bool was_zeroed = false;     // Before the launch.
  bool was_rewritten = false;  // The original writes what it already held.
};

struct BufferRuns {
  const recording::Image& before;
  const std::vector<recording::Image>& originals;  // Those after the first show what varies by itself.
  const recording::Image& candidate;
};

bool is_unchanged(const Buffer& buffer, const recording::Image& before, const recording::Image& after);

// `tolerance` is the user's, as a share of each value.
void judge_buffer(const Buffer& buffer, const BufferRuns& runs, std::optional<double> tolerance, Ledger& ledger);

}  // namespace hotwarp::compare
