// PyTorch's backward pass runs on a thread with no Python frames. Its nodes are numbered as the forward pass makes
// them, which links each to its line.
#pragma once

#include <cstdint>

namespace hotwarp::trace {

// Until this has found PyTorch, the others report no nodes. Returns false for a PyTorch that it cannot read.
bool find_autograd();

// How many nodes this thread has made.
std::uint64_t nodes_made();

constexpr std::uint64_t kUnnumberedNode = ~std::uint64_t{0};

struct BackwardNode {
  const char* type = nullptr;  // Mangled. Null outside the backward pass.
  std::uint64_t number = 0;
};
BackwardNode running_backward_node();

}  // namespace hotwarp::trace
