#include "inject/replay/stopwatch.hpp"

#include <cstdlib>
#include <mutex>
#include <utility>

#include "inject/replay/driver.hpp"
#include "inject/tracer/cupti_library.hpp"

namespace hotwarp::recording {
namespace {

using trace::cupti;

std::mutex times_mutex;
constinit std::vector<std::uint64_t> times_ns;

void CUPTIAPI give_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records) {
  *bytes = 1U << 18U, *most_records = 0;
  *buffer = static_cast<std::uint8_t*>(std::calloc(*bytes, 1));  // NOLINT(*-no-malloc)
}

void CUPTIAPI take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*bytes*/,
                          std::size_t used) {
  const std::lock_guard lock(times_mutex);
  for (CUpti_Activity* record = nullptr; cupti.get_next_record(buffer, used, &record) == CUPTI_SUCCESS;) {
    const auto* kernel = reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kernel->end > kernel->start)
      times_ns.push_back(kernel->end - kernel->start);
  }
  std::free(buffer);  // NOLINT(*-no-malloc)
}

}  // namespace

void start_stopwatch() {
  static const bool kWorks = trace::load_cupti() && cupti.register_buffers(give_buffer, take_buffer) == CUPTI_SUCCESS &&
                             cupti.enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS;
  if (!kWorks) throw Obstacle{"no CUPTI was found to time it with; `hotwarp doctor` says more"};
  stop_stopwatch();
}

std::vector<std::uint64_t> stop_stopwatch() {
  cupti.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  const std::lock_guard lock(times_mutex);
  return std::exchange(times_ns, {});
}

}  // namespace hotwarp::recording
