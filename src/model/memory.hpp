// What a framework's allocator gave out on one GPU, over a part of the run.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/basics.hpp"
#include "model/call_sites.hpp"

namespace hotwarp::inline model {

enum class MemoryRole : std::uint8_t { kParameters, kGradients, kOptimiser, kActivations, kOther };
std::string_view to_string(MemoryRole role);

struct Allocation {
  Nanos start = -kLatestTime, end = kLatestTime;  // As they are, it was there before, and still is.
  std::int64_t bytes = 0;
  Index site = kNoIndex;
  std::optional<MemoryRole> role = {};  // If the framework said so.
  bool is_recomputed = false;           // A checkpoint made it again for the backward pass.
};

// The allocation that failed, and the program's state at that moment.
struct AllocationFailure {
  struct Variable {
    std::string name;
    std::int64_t size = 0;
  };

  std::int64_t bytes = 0;
  Index site = kNoIndex;
  std::int64_t allowed_bytes = 0;  // Of the GPU's memory, were it alone there.
  std::int64_t gradients_to_come = 0, state_to_come = 0, fp32_parameter_bytes = 0, optimisers = 0;
  // The model that is running: whether it is in evaluation mode, and how many of its parameters autograd has met.
  std::int64_t evaluates = 0, parameters_reached = 0, parameters_trained = 0;
  std::int64_t creates_graph = 0;   // A backward pass is running that is to be differentiated again.
  std::int64_t score_bytes = 0;     // Of a language model's scores for this batch, made yet or not.
  std::int64_t inputs_reached = 0;  // Variables other than parameters whose gradient the program has asked for.
  std::int64_t infers = 0;          // It is in evaluation mode, and gradients are off.
  Variable longest_list = {}, longest_graph = {};  // In bytes, and in uses of one parameter.
};

struct MemoryHistory {
  std::uint32_t device = 0;
  Nanos start = 0, end = 0;  // Equal if the allocations' times only give their order.
  std::vector<Allocation> allocations = {};
  std::optional<std::int64_t> reserved_bytes = {}, limit_bytes = {};  // What the allocator holds, and could hold.
  std::optional<AllocationFailure> failure = {};
  bool has_roles = false;  // It says which tensors are the model's.
};

}  // namespace hotwarp::inline model
