#include "inject/tracer/cupti/buffers.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "inject/tracer/cupti/activities.hpp"
#include "inject/tracer/trace_file.hpp"

namespace hotwarp::trace {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{128} << 10U, kMostBuffers = 1024;

// Hands out zeroed buffers and takes them back, so that the launching thread meets no page faults.
class BufferPool {
 public:
  // Null past the cap, and CUPTI then counts what it drops.
  std::uint8_t* take(std::size_t& size) {
    const std::lock_guard lock(mutex_);
    size = next_size();
    if (spare_.empty() && made_ == kMostBuffers) return nullptr;
    if (spare_.empty()) return ++made_, static_cast<std::uint8_t*>(calloc(kBufferBytes, 1));
    std::uint8_t* buffer = spare_.back();
    spare_.pop_back();
    return buffer;
  }

  void give_back(std::uint8_t* buffer, std::size_t size) {
    std::memset(buffer, 0, size);
    const std::lock_guard lock(mutex_);
    spare_.push_back(buffer);
  }

 private:
  // CUPTI keeps a buffer while any of its work is unfinished, which on a busy GPU is until it is full. So it is given
  // only as much as fills in some tens of milliseconds, and steps are seen soon after they ran.
  std::size_t next_size() {
    constexpr std::size_t kFewKernelsBytes = 4096;
    constexpr std::uint64_t kQuickNs = 20'000'000;
    const std::uint64_t now = now_ns(), lasted_ns = now - std::exchange(last_taken_ns_, now);
    if (lasted_ns < kQuickNs) size_ *= 2;
    if (lasted_ns > 4 * kQuickNs) size_ /= 4;
    return size_ = std::clamp(size_, kFewKernelsBytes, kBufferBytes);
  }

  std::mutex mutex_;
  std::vector<std::uint8_t*> spare_;
  std::size_t made_ = 0, size_ = 0;
  std::uint64_t last_taken_ns_ = 0;
};

BufferPool& pool() {
  static BufferPool& pool = *new BufferPool;
  return pool;
}

void CUPTIAPI on_buffer_requested(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *buffer = nullptr;
  guarded([&] { *buffer = pool().take(*size); });
  if (*buffer == nullptr) *size = 0;
  *most_records = 0;
}

void CUPTIAPI on_buffer_completed(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t size,
                                  std::size_t valid_bytes) {
  std::size_t dropped = 0, untimed = 0;
  cupti.get_dropped_records(context, stream, &dropped);
  CUpti_Activity* activity = nullptr;
  // The lock is taken for each record, since the program's calls wait for it.
  while (valid_bytes > 0 && cupti.get_next_record(buffer, valid_bytes, &activity) == CUPTI_SUCCESS)
    record([&](Encoder& out) { untimed += encode_activity(out, *activity) ? 0 : 1; });
  if (dropped + untimed > 0) record([&](Encoder& out) { out.write(Tag::kLoss, dropped, untimed); });
  if (buffer != nullptr) guarded([&] { pool().give_back(buffer, size); });
}

}  // namespace

void register_buffers() {
  std::uint8_t yes = 1;
  std::size_t size = sizeof yes;
  cupti.set_attribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &yes);
  cupti.register_buffers(on_buffer_requested, on_buffer_completed);
}

}  // namespace hotwarp::trace
