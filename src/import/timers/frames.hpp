// The tree of stages that each frame took, from the timer header's events or from timer_frames.json.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "import/byte_source.hpp"
#include "model/runs/profile.hpp"

namespace hotwarp::import {

// Recursion deeper than this counts towards the stage at this depth.
constexpr std::size_t kDeepestTimer = 64;

struct TimerNode {
  std::string name = {};
  Nanos duration_ns = 0;  // Of all its calls, children included.
  std::uint64_t calls = 0;
  std::vector<TimerNode> children = {};
};

struct TimerFrame {
  std::vector<TimerNode> stages = {};
  std::map<std::string, double> counters = {};
};

struct TimerRecording {
  std::vector<TimerFrame> frames = {};  // Without the warm-up.
  std::optional<std::size_t> warm_up_frames = {};
  std::optional<bool> synchronised = {};
  Notices notices = {};
};

bool is_timer_events(std::string_view head);
TimerRecording read_timer_events(ByteSource& source);

// Fills `timers` and what the recording says of its provenance.
Profile to_profile(const TimerRecording& recording);

// The text of timer_frames.json.
std::string timer_frames_json(const std::vector<TimerFrame>& frames);

}  // namespace hotwarp::import
