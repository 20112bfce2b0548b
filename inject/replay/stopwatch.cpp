#include "inject/replay/stopwatch.hpp"

#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

#include "inject/replay/disturbance.hpp"
#include "inject/replay/protocol.hpp"
#include "inject/tracer/cupti/cupti_library.hpp"

namespace hotwarp::recording {
namespace {

using trace::cupti;

std::mutex times_mutex;
std::map<std::uint32_t, std::pair<std::uint64_t, std::uint64_t>> spans;  // By the call that queued them.

// Copies and fills count only within a graph, since the others restore the inputs.
template <class Record>
void add(const CUpti_Activity* record) {
  const auto& work = *reinterpret_cast<const Record*>(record);
  if (work.end <= work.start || (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && work.graphId == 0)) return;
  auto& [start, end] = spans.try_emplace(work.correlationId, work.start, work.end).first->second;
  start = std::min(start, work.start), end = std::max(end, work.end);
}

bool is_own(const CUpti_Activity* kernel) {
  const char* name = reinterpret_cast<const CUpti_ActivityKernel9*>(kernel)->name;
  return name != nullptr && std::string_view(name) == kReader;
}

void CUPTIAPI give_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records) {
  *bytes = 1U << 18U, *most_records = 0;
  *buffer = static_cast<std::uint8_t*>(std::calloc(*bytes, 1));  // NOLINT(*-no-malloc)
}

void CUPTIAPI take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*bytes*/,
                          std::size_t used) {
  const std::lock_guard lock(times_mutex);
  for (CUpti_Activity* record = nullptr; cupti.get_next_record(buffer, used, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && !is_own(record)) add<CUpti_ActivityKernel9>(record);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) add<CUpti_ActivityMemset4>(record);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) add<CUpti_ActivityMemcpy5>(record);
  }
  std::free(buffer);  // NOLINT(*-no-malloc)
}

}  // namespace

bool is_stopwatch_welcome() { return std::getenv(kWatchedVariable) == nullptr; }

void start_stopwatch() {
  const auto enable = [](auto... kinds) { return ((cupti.enable(kinds) == CUPTI_SUCCESS) && ...); };
  static const bool kWorks =
      trace::load_cupti() && cupti.register_buffers(give_buffer, take_buffer) == CUPTI_SUCCESS &&
      enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_MEMCPY);
  if (!kWorks) throw Obstacle{"no CUPTI was found to time it with; `hotwarp doctor` says more"};
  stop_stopwatch();
}

std::vector<std::uint64_t> stop_stopwatch() {
  cupti.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  const std::lock_guard lock(times_mutex);
  std::vector<std::uint64_t> times_ns;
  for (const auto& [call, span] : std::exchange(spans, {})) times_ns.push_back(span.second - span.first);
  return times_ns;
}

}  // namespace hotwarp::recording
