#define FMT_HEADER_ONLY  // Distributions ship no static fmt.
#include "base/format.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace hotwarp::inline base {
namespace {

template <std::size_t N>
std::string scaled(double value, const std::array<const char*, N>& units) {
  std::size_t unit = 0;
  for (; unit + 1 < N && std::abs(value) >= 999.5; ++unit) value /= 1000;
  return strf("{} {}", format_number(unit == 0 ? std::round(value) : value), units[unit]);
}

}  // namespace

std::string vstrf(fmt::string_view pattern, fmt::format_args args) { return fmt::vformat(pattern, args); }

std::string format_duration(double ns) { return scaled(ns, std::array{"ns", "us", "ms", "s"}); }

std::string format_bytes(double bytes) { return scaled(bytes, std::array{"B", "kB", "MB", "GB", "TB"}); }

std::string format_count(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::string format_number(double value) {
  const double size = std::abs(value);
  if (size < 99.95 || !(size < 1e18)) return strf("{:.3g}", value == 0 ? 0.0 : value);
  return (value < 0 ? "-" : "") + format_count(static_cast<std::uint64_t>(std::llround(size)));
}

std::string format_percent(double percent) {
  if (percent > 0 && percent < 0.05) return "<0.1%";
  const double size = std::abs(percent);
  const bool needs_decimal = (size >= 0.05 && size < 9.95) || (size >= 99.5 && size < 99.95);
  return strf("{:.{}f}%", size < 0.05 ? 0.0 : percent, needs_decimal ? 1 : 0);
}

std::string format_plural(std::uint64_t count, std::string_view noun) {
  if (count == 1) return strf("1 {}", noun);
  if (noun.ends_with("y") && !noun.ends_with("ay")) {
    return strf("{} {}ies", format_count(count), noun.substr(0, noun.size() - 1));
  }
  const bool takes_es = noun.ends_with("ch") || noun.ends_with("s") || noun.ends_with("x");
  return strf("{} {}{}", format_count(count), noun, takes_es ? "es" : "s");
}

}  // namespace hotwarp::inline base
