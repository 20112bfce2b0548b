// Work on several cores. Nested loops share one allowance of threads, so an inner loop gets only those left idle.
#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>

namespace hotwarp::inline base {

// By default the limit is the cores that this process may use. Set it while no loop runs.
void set_thread_limit(std::size_t threads);

// Runs `work` for each index below `count`, in parallel. What each returns is then run for one index at a time, in
// order, so results never depend on timing. Only a few results wait at once. The first failure by index is rethrown.
using InOrder = std::function<void()>;
void for_each_in_order(std::size_t count, const std::function<InOrder(std::size_t)>& work);

// Runs independent tasks side by side. The first failure in the list is rethrown.
void run_together(std::initializer_list<std::function<void()>> tasks);

}  // namespace hotwarp::inline base
