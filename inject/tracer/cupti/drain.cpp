#include "inject/tracer/cupti/drain.hpp"

#include <atomic>
#include <mutex>
#include <set>

#include "inject/tracer/host.hpp"

namespace hotwarp::trace {
namespace {

std::mutex contexts_mutex;
std::set<CUcontext>& contexts = *new std::set<CUcontext>;
std::atomic<CUcontext> last_noted = nullptr;

}  // namespace

bool drain(CUcontext context, std::uint64_t deadline_ns) {
  const Driver& driver = cupti.driver;
  if (driver.push_context(context) != CUDA_SUCCESS) return false;
  CUevent event = nullptr;
  CUresult result = driver.create_event(&event, CU_EVENT_DISABLE_TIMING);
  if (result == CUDA_SUCCESS) result = driver.record_context(context, event);
  if (result == CUDA_SUCCESS) {
    while ((result = driver.query_event(event)) == CUDA_ERROR_NOT_READY && now_ns() < deadline_ns) sleep_ms(1);
  }
  if (event != nullptr) driver.destroy_event(event);
  driver.pop_context(&context);
  return result == CUDA_SUCCESS;
}

void note_context(CUcontext context) {
  if (context == nullptr || context == last_noted) return;
  const std::lock_guard lock(contexts_mutex);
  contexts.insert(last_noted = context);
}

void forget_context(CUcontext context) {
  const std::lock_guard lock(contexts_mutex);
  contexts.erase(context);
  last_noted = nullptr;
}

void forget_contexts() {
  const std::lock_guard lock(contexts_mutex);
  contexts.clear();
  last_noted = nullptr;
}

bool drain_contexts(std::uint64_t patience_ns) {
  const std::uint64_t deadline_ns = now_ns() + patience_ns;
  std::unique_lock lock(contexts_mutex);
  const std::set<CUcontext> noted = contexts;
  lock.unlock();
  for (CUcontext context : noted) {
    if (!drain(context, deadline_ns)) return false;
  }
  return true;
}

}  // namespace hotwarp::trace
