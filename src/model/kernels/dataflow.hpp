// Where a kernel's addresses and results come from: its thread's index and its arguments, or values that it has loaded.
#pragma once

#include <vector>

#include "model/kernels/kernel_code.hpp"

namespace hotwarp::inline model {

// An address that takes this many loads, each needing the last, comes from a search or from a walk over a tree or a
// list. A mesh needs up to three: from a cell to its faces, to their nodes, to their values.
constexpr int kWalkDepth = 4;

// A load of one value for the whole warp, such as a pointer in a struct, does not set its lanes apart.
enum class Loads { kThatDifferByLane, kAll };

// How many loads in a row lead to the address of each access and to the condition of each branch, up to kWalkDepth. All
// are 0 without SASS.
std::vector<int> load_depths(const KernelCode& code, Loads counted = Loads::kThatDifferByLane);

// Whether each iteration stores a result of its own that depends on what all iterations before it loaded, as a scan or
// a tridiagonal solve does. A sum is stored in one place, and a stencil's window forgets after a few iterations.
bool is_recurrence(const KernelCode& code, Loop loop);

}  // namespace hotwarp::inline model
