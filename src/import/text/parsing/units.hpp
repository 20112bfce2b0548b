#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hotwarp::import {

struct Unit {
  enum class Of : std::uint8_t { kTime, kBytes, kOther };

  Of of = Of::kOther;
  double scale = 1;  // Times this gives nanoseconds, bytes, hertz, or a rate per second.
};

// "usecond", "Gbyte/s", "cycle/nsecond", "KiB", "%", "sector". nvprof alone means 1,024 by the K of "KB".
std::optional<Unit> parse_unit(std::string_view text, double kilo = 1000);

}  // namespace hotwarp::import
