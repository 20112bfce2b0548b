// This process's trace, one file for each window. It is never destroyed, since other threads may record while the
// process exits.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "inject/tracer/encoder.hpp"
#include "inject/tracer/host.hpp"
#include "inject/tracer/stacks/call_sites.hpp"

namespace hotwarp::trace {

// It knows its holder, since the program's signal handlers may come back to the tracer on that same thread.
class OwnedMutex {
 public:
  void lock() { mutex_.lock(), holder_.store(thread_id(), std::memory_order_relaxed); }
  void unlock() { holder_.store(0, std::memory_order_relaxed), mutex_.unlock(); }
  bool is_ours() const { return holder_.load(std::memory_order_relaxed) == thread_id(); }

 private:
  std::mutex mutex_;
  std::atomic<std::uint32_t> holder_ = 0;
};

class TraceFile {
 public:
  // On first use, it opens if a window is open.
  static TraceFile& instance();
  // CUDA does not survive a fork, so once it has started, forked children are left alone.
  static void ignore_forked_children();

  // Each window is opened once at most. Returns whether this one is open.
  bool open(std::uint32_t window);
  // Zero once it has ended or cannot be written.
  std::uint32_t window() const { return window_; }
  void flush();
  void end();
  // A signal handler that calls `exit` may have interrupted this thread's recording, which will never go on. The trace
  // then stays as it is on the disk.
  void abandon_if_interrupted();

  // Calls `encode(Encoder&)` under the lock, so it must wait neither for CUPTI nor for the loader.
  template <class Encode>
  void record(Encode encode) {
    if (window_ == 0 || mutex_.is_ours()) return;  // A signal handler may call us too.
    std::unique_lock lock(mutex_);
    if (!content_ || is_abandoned_) return;
    encode(content_->encoder);
    constexpr std::size_t kMostPendingBytes = 1U << 20U;
    if (content_->encoder.bytes().size() < kMostPendingBytes) return;
    lock.unlock();
    flush();
  }

  // The same for `encode(Encoder&, CallSites&)`.
  template <class Encode>
  void record_with_sites(Encode encode) {
    record([&](Encoder& out) { encode(out, content_->sites); });
  }

 private:
  struct Content {
    Encoder encoder;
    CallSites sites;
  };

  bool has_room() const;
  bool write_pending();
  void close_file(std::string_view problem);

  std::atomic<std::uint32_t> window_ = 0;
  std::atomic<bool> is_abandoned_ = false;
  OwnedMutex mutex_;
  std::optional<Content> content_;

  OwnedMutex file_mutex_;  // For the rest. It is taken first, and a slow disk then holds up only who flushes.
  std::uint32_t last_window_ = 0;
  std::string path_, writing_;
  int descriptor_ = -1;
  std::int64_t written_bytes_ = 0;
};

template <class Encode>
void record(Encode encode) noexcept {
  guarded([&] { TraceFile::instance().record(encode); });
}

inline void record_problem(std::string_view text) {
  record([&](Encoder& out) { out.write_text(Tag::kProblem, text); });
}

}  // namespace hotwarp::trace
