#include "base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace hotwarp::inline base {
namespace {

// A batch system gives a task some of a node's cores through its affinity mask.
std::size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                         : std::max(std::thread::hardware_concurrency(), 1U);
}

std::size_t limit = usable_cores();
std::atomic<std::size_t> busy_threads = 1;

bool claim_thread() {
  for (std::size_t busy = busy_threads; busy < limit;) {
    if (busy_threads.compare_exchange_weak(busy, busy + 1)) return true;
  }
  return false;
}

class OrderedLoop {
 public:
  OrderedLoop(std::size_t count, const std::function<InOrder(std::size_t)>& work) : count_(count), work_(work) {}

  void run() {
    std::vector<std::thread> helpers;
    try {
      while (helpers.size() + 1 < count_ && claim_thread()) {
        helpers.emplace_back([this] {
          take_part();
          --busy_threads;
        });
      }
    } catch (const std::exception&) {
      --busy_threads;  // Login nodes limit a user's threads and memory. Those that did start do the work.
    }
    take_part();
    --busy_threads;  // While this thread waits, the last helpers may use its core.
    for (std::thread& helper : helpers) helper.join();
    ++busy_threads;
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void take_part() noexcept {
    try {
      work_while_needed();
    } catch (...) {  // Memory ran out in the loop's own bookkeeping.
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      room_.notify_all();
    }
  }

  void work_while_needed() {
    std::unique_lock lock(mutex_);
    while (true) {
      room_.wait(lock, [&] { return failure_ || started_ - finished_ < kResultsPerThread * limit; });
      if (failure_ || started_ == count_) return;
      const std::size_t index = started_++;
      lock.unlock();
      InOrder result = attempt(index);
      lock.lock();
      waiting_.emplace(index, std::move(result));
      finish_those_due(lock);
    }
  }

  InOrder attempt(std::size_t index) const {
    try {
      return work_(index);
    } catch (...) {
      return [failure = std::current_exception()] { std::rethrow_exception(failure); };
    }
  }

  // While one thread runs the result that is due, no other finds it in `waiting_`.
  void finish_those_due(std::unique_lock<std::mutex>& lock) {
    while (!failure_ && waiting_.contains(finished_)) {
      InOrder result = std::move(waiting_.extract(finished_).mapped());
      std::exception_ptr failure;
      lock.unlock();
      try {
        if (result) std::exchange(result, {})();
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      if (failure) failure_ = failure;
      ++finished_;
      room_.notify_all();
    }
  }

  static constexpr std::size_t kResultsPerThread = 4;  // Enough to ride out one slow index.

  const std::size_t count_;
  const std::function<InOrder(std::size_t)>& work_;
  std::mutex mutex_;
  std::condition_variable room_;
  std::size_t started_ = 0, finished_ = 0;
  std::map<std::size_t, InOrder> waiting_;
  std::exception_ptr failure_;
};

}  // namespace

void set_thread_limit(std::size_t threads) { limit = std::max<std::size_t>(threads, 1); }

void for_each_in_order(std::size_t count, const std::function<InOrder(std::size_t)>& work) {
  OrderedLoop(count, work).run();
}

void run_together(std::initializer_list<std::function<void()>> tasks) {
  for_each_in_order(tasks.size(), [&](std::size_t index) {
    tasks.begin()[index]();
    return InOrder();
  });
}

}  // namespace hotwarp::inline base
