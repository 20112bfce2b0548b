// The functions of CUDA's runtime and driver, and what the tracer does about each.
#pragma once

#include <vector>

#include "inject/tracer/cupti/cupti_library.hpp"

namespace hotwarp::trace {

enum class Purpose : std::uint8_t {
  kUntraced,
  kLaunch,
  kGraphLaunch,
  kMemory,  // Copies, fills and allocations.
  kManagedMemory,
  kDeviceSync,
  kStreamSync,
  kEventSync,
  kEventRecord,
  kStreamWaitEvent,
  kBeginCapture,
  kEndCapture,
  kProfilerStart,
  kProfilerStop,
  kReset,
  kOther,
};

// What the recorder and the watch over copies must know of a driver's function. A handle is its first parameter.
enum class Effect : std::uint8_t {
  kNone,
  kLoadsModule,
  kPrefersCache,
  kMakesTexture,
  kEndsTexture,
  kMakesGraph,
  kUpdatesGraph,
  kReleases,
  kUploads,
  kDownloads,  // And returns when the bytes are there.
  kMoves,      // Any other plain copy or fill.
};

struct ApiFunction {
  const char* name = "";
  Purpose purpose = Purpose::kUntraced;
  bool has_stream_per_thread = false;  // To it, the null stream is the calling thread's own.
  bool waits = false;
  Effect effect = Effect::kNone;

  bool launches() const { return purpose == Purpose::kLaunch || purpose == Purpose::kGraphLaunch; }
  // Only these can be a finding's place, so only they are worth a stack.
  bool has_site() const {
    return launches() || waits || purpose == Purpose::kMemory || purpose == Purpose::kManagedMemory;
  }
};

// By CUPTI's callback id.
std::vector<ApiFunction> list_functions(CUpti_CallbackDomain domain);

}  // namespace hotwarp::trace
