// Who holds a GPU's memory.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/kernels/kernel_code.hpp"
#include "model/memory.hpp"

namespace hotwarp::inline result {

struct MemorySplit {
  static constexpr std::array kRoles{MemoryRole::kParameters, MemoryRole::kGradients, MemoryRole::kOptimiser,
                                     MemoryRole::kActivations, MemoryRole::kOther};

  std::array<std::int64_t, kRoles.size()> bytes = {};

  std::int64_t& operator[](MemoryRole role) { return bytes.at(static_cast<std::size_t>(role)); }
  std::int64_t operator[](MemoryRole role) const { return bytes.at(static_cast<std::size_t>(role)); }
  std::int64_t total() const { return bytes[0] + bytes[1] + bytes[2] + bytes[3] + bytes[4]; }
};

struct MemoryUse {
  struct Holder {
    SourceLocation location;
    std::int64_t bytes = 0;
  };
  // What is there after each iteration of a loop, and was not before it.
  struct Growth {
    std::string loop;
    std::int64_t bytes = 0;
    bool is_replaced = false;        // Tensors give way to larger ones, as in a cache of keys and values.
    bool holds_activations = false;  // Most of it was made inside a model.
    std::vector<Holder> lines = {};
  };
  struct Failure {
    std::int64_t bytes = 0;
    std::optional<SourceLocation> source = {};
  };
  struct Moment {
    Nanos time = 0;  // From the start of the step.
    MemorySplit split;
  };

  std::int64_t peak_bytes = 0;     // If it ran out, what it held at that moment.
  std::vector<Holder> lines = {};  // Largest first.
  std::uint32_t device = 0;
  std::optional<MemorySplit> split = {};
  std::optional<std::int64_t> reserve_bytes = {}, limit_bytes = {};
  std::optional<std::int64_t> recomputed_bytes = {};  // What checkpoints make again in a step.
  std::optional<Growth> growth = {};
  std::optional<Failure> failure = {};
  std::vector<Moment> curve = {};  // For drawing: over one step, or up to the failure.
};

}  // namespace hotwarp::inline result
