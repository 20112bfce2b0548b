#include "model/basics.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::inline model {
namespace {

std::string extent(const Dim3& size) {
  if (size.z != 1) return strf("({},{},{})", size.x, size.y, size.z);
  return size.y != 1 ? strf("({},{})", size.x, size.y) : std::to_string(size.x);
}

}  // namespace

Nanos to_nanos(double ns) {
  constexpr auto kLimit = static_cast<double>(kLatestTime) / 2;
  return std::isnan(ns) ? 0 : std::llround(std::clamp(ns, -kLimit, kLimit));
}

std::string to_string(const LaunchShape& shape) { return strf("{} x {}", extent(shape.grid), extent(shape.block)); }

std::string_view to_string(Direction direction) {
  constexpr std::array kNames{"host_to_device", "device_to_host", "device_to_device", "peer_to_peer",
                              "host_to_host",   "fill",           "unknown"};
  return kNames.at(static_cast<std::size_t>(direction));
}

std::string_view to_string(MemoryKind memory) {
  constexpr std::array kNames{"pageable", "pinned", "device", "managed", "unified", "unknown"};
  return kNames.at(static_cast<std::size_t>(memory));
}

std::string describe(TransferKind kind) {
  const bool is_telling = kind.memory != MemoryKind::kDevice && kind.memory != MemoryKind::kUnknown;
  return replace_all(to_string(kind.direction), "_", " ") + (is_telling ? strf(", {}", to_string(kind.memory)) : "");
}

Tally& Tally::operator+=(const Tally& other) {
  if (other.count == 0) return *this;
  if (count == 0) return *this = other;
  count += other.count;
  total_ns = std::min(total_ns + other.total_ns, kLatestTime - 1);
  min_ns = min_ns && other.min_ns ? std::min(min_ns, other.min_ns) : std::nullopt;
  max_ns = max_ns && other.max_ns ? std::max(max_ns, other.max_ns) : std::nullopt;
  if (median_ns != other.median_ns) median_ns.reset();
  p90_ns = p99_ns = std::nullopt;
  return *this;
}

}  // namespace hotwarp::inline model
