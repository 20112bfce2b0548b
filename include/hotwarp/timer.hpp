// Stage timers for a program's own code. C++17, header only; CUDA is optional. See docs/timers.md.
//
//   for (int step = 0; step < steps; ++step) {
//     hotwarp::Frame frame{step < 2 ? hotwarp::Frame::kWarmUp : hotwarp::Frame::kMeasured};
//     hotwarp::Timer timer{"solve"};
//     hotwarp::count("iterations", solve());
//   }
//
// Scopes are always NVTX ranges, and are timed only under `hotwarp run` or with HOTWARP_TIMER_OUTPUT set.
// Any thread and any shared library may use them. Nothing here throws.
#pragma once

#include <string>

#include "detail/recorder.hpp"

#if !defined(HOTWARP_NO_NVTX) && !defined(NVTX_VERSION) && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

// The linker must not swap one file's Timer for that of a file which was compiled without NVTX.
#if !defined(HOTWARP_NO_NVTX) && defined(NVTX_VERSION)
#define HOTWARP_TIMER_NAMESPACE v1_with_nvtx
#define HOTWARP_IF_NVTX(call) static_cast<void>(call)
#else
#define HOTWARP_TIMER_NAMESPACE v1
#define HOTWARP_IF_NVTX(call)
#endif

namespace hotwarp {
inline namespace HOTWARP_TIMER_NAMESPACE {

// Times a stage from here to the end of the scope, as a child of the scope around it. The name is copied.
//
// Synchronised timing waits for the default stream and all blocking streams. For work on a non-blocking stream, pass
// its cudaStream_t, which must outlive the scope; the scopes inside then wait for that stream too.
class Timer {
 public:
  explicit Timer(const char* name, void* stream = nullptr) noexcept
      : Timer(timer_v1::RecordKind::kScope, name != nullptr ? name : "", stream) {}
  explicit Timer(const std::string& name, void* stream = nullptr) noexcept : Timer(name.c_str(), stream) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  ~Timer() {
    if (recorder_ != nullptr) {
      recorder_->record(timer_v1::RecordKind::kEnd, nullptr);
      if (has_stream_) recorder_->exchange_stream(outer_stream_);
    }
    HOTWARP_IF_NVTX(nvtxRangePop());
  }

 private:
  friend class Frame;

  Timer(timer_v1::RecordKind kind, const char* name, void* stream) noexcept : has_stream_(stream != nullptr) {
    HOTWARP_IF_NVTX(nvtxRangePushA(name));
    if (!timer_v1::Recorder::instance().is_on()) return;
    recorder_ = &timer_v1::Recorder::instance();
    if (has_stream_) outer_stream_ = recorder_->exchange_stream(stream);
    recorder_->record(kind, name);
  }

  timer_v1::Recorder* recorder_ = nullptr;
  void* outer_stream_ = nullptr;
  bool has_stream_;
};

// One step of the program. What any thread times or counts while it is open goes into its tree, and a warm-up frame
// is left out. A program without frames is one frame.
class Frame {
 public:
  enum Kind { kMeasured, kWarmUp };

  explicit Frame(Kind kind = kMeasured, void* stream = nullptr) noexcept
      : timer_(kind == kWarmUp ? timer_v1::RecordKind::kWarmUpFrame : timer_v1::RecordKind::kFrame,
               kind == kWarmUp ? "warm-up" : "frame", stream) {}

 private:
  Timer timer_;
};

// Adds to one of the frame's counters, such as a solver's iterations. A comparison flags counters that changed.
inline void count(const char* name, double amount = 1) noexcept {
  timer_v1::Recorder& recorder = timer_v1::Recorder::instance();
  if (recorder.is_on() && name != nullptr) recorder.record(timer_v1::RecordKind::kCounter, name, amount);
}

}  // namespace HOTWARP_TIMER_NAMESPACE
}  // namespace hotwarp

#undef HOTWARP_IF_NVTX
#undef HOTWARP_TIMER_NAMESPACE
