// The words that every part of the model shares.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hotwarp::inline model {

using Nanos = std::int64_t;

// Readers refuse times past this (146 years), so that no sum or difference of two overflows.
constexpr Nanos kLatestTime = Nanos{1} << 62;

// The nearest whole number of nanoseconds, kept within the model's range.
Nanos to_nanos(double ns);

struct Dim3 {
  std::uint32_t x = 1, y = 1, z = 1;

  double volume() const { return static_cast<double>(x) * y * z; }
  auto operator<=>(const Dim3&) const = default;
};

struct LaunchShape {
  Dim3 grid, block;

  auto operator<=>(const LaunchShape&) const = default;
};

std::string to_string(const LaunchShape& shape);  // "4096 x 256", "(64,64) x (16,16)"

// A kernel as one tool spelled it, and what that tool knew of how it was launched.
struct KernelLaunch {
  std::string full_name;  // Demangled, with its parameters if the tool gives them.
  std::string mangled_name = {};
  std::optional<LaunchShape> shape = {};
  std::optional<std::int64_t> registers_per_thread = {};
  std::optional<std::int64_t> shared_bytes_per_block = {};  // Static and dynamic.
  std::optional<std::int64_t> local_bytes_per_thread = {};
  std::string launched_by = {};  // The framework's operator, such as "aten::mm".
  // Whose code launched it or has its source lines, if the input shows that: a library's name, or empty for the user.
  std::optional<std::string> owner = {};
  bool is_triton = false;  // Triton's runtime launched it.

  // The most exact name that is known.
  const std::string& symbol() const { return mangled_name.empty() ? full_name : mangled_name; }
  auto operator<=>(const KernelLaunch&) const = default;
};

enum class Direction : std::uint8_t {
  kHostToDevice,
  kDeviceToHost,
  kDeviceToDevice,
  kPeerToPeer,
  kHostToHost,
  kFill,
  kUnknown
};

// The host side of a copy, or kDevice if it has none. kUnified marks a page migration, not a copy that was asked for.
enum class MemoryKind : std::uint8_t { kPageable, kPinned, kDevice, kManaged, kUnified, kUnknown };

struct TransferKind {
  Direction direction = Direction::kUnknown;
  MemoryKind memory = MemoryKind::kUnknown;

  bool crosses_bus() const { return direction == Direction::kHostToDevice || direction == Direction::kDeviceToHost; }
  auto operator<=>(const TransferKind&) const = default;
};

std::string_view to_string(Direction direction);  // "host_to_device"
std::string_view to_string(MemoryKind memory);    // "pageable"
std::string describe(TransferKind kind);          // "host to device, pageable"

// How often something happened and how long it took.
struct Tally {
  std::uint64_t count = 0;
  Nanos total_ns = 0;
  std::optional<Nanos> min_ns = {}, median_ns = {}, max_ns = {};
  std::optional<Nanos> p90_ns = {}, p99_ns = {};  // Only of kernels.

  // Two medians do not give a third, so the sum of two tallies has none unless they agree.
  Tally& operator+=(const Tally& other);
};

}  // namespace hotwarp::inline model
