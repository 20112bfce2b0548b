// Timelines as Chrome's trace-event JSON, which Perfetto reads.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "model/runs/view.hpp"

namespace hotwarp::report {

// Hands the text to `write` in small pieces, and never holds more. Times count from each host's first event.
void write_perfetto_trace(const std::vector<View>& timelines, const std::function<void(std::string_view)>& write);

}  // namespace hotwarp::report
