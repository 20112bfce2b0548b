#include "import/text/parsing/units.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace hotwarp::import {
namespace {

constexpr double kSecondNs = 1e9;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), word) != choices.end();
}

std::optional<double> time_scale(std::string_view word) {
  for (const std::string_view second : {"seconds", "second", "sec", "s"}) {
    if (!word.ends_with(second)) continue;
    const std::string_view prefix = word.substr(0, word.size() - second.size());
    if (prefix.empty()) return kSecondNs;
    if (is_one_of(prefix, {"m", "milli"})) return 1e6;
    if (is_one_of(prefix, {"u", "micro", "\u00b5", "\u03bc", "\xb5"})) return 1e3;
    if (is_one_of(prefix, {"n", "nano"})) return 1;
  }
  return std::nullopt;
}

std::optional<Unit> simple_unit(std::string_view word, double kilo) {
  const std::string lower = to_lower(word);
  if (lower.empty()) return std::nullopt;
  if (const auto scale = time_scale(lower)) return Unit{Unit::Of::kTime, *scale};
  if (is_one_of(lower, {"b", "byte", "bytes"})) return Unit{Unit::Of::kBytes};
  if (is_one_of(lower, {"%", "hz", "sm", "tpc", "gpc"})) return Unit{};

  const std::size_t prefix = std::string_view("kmgtp").find(lower.front());
  const double power = static_cast<double>(prefix) + 1;
  const std::string_view rest = std::string_view(lower).substr(1);
  if (prefix != std::string_view::npos) {
    if (is_one_of(rest, {"b", "byte", "bytes"})) return Unit{Unit::Of::kBytes, std::pow(kilo, power)};
    if (is_one_of(rest, {"ib", "ibyte"})) return Unit{Unit::Of::kBytes, std::pow(1024, power)};
    if (is_one_of(rest, {"hz", "cycle", "inst", "sector", "request"})) return Unit{.scale = std::pow(1000, power)};
  }
  // ncu counts many things, and names each with a plain noun.
  const bool is_noun = std::all_of(word.begin(), word.end(), [](char c) { return c >= 'a' && c <= 'z'; });
  return is_noun ? std::optional(Unit{}) : std::nullopt;
}

}  // namespace

std::optional<Unit> parse_unit(std::string_view text, double kilo) {
  const std::size_t slash = text.find('/');
  const std::optional<Unit> counted = simple_unit(text.substr(0, slash), kilo);
  if (!counted || slash == std::string_view::npos) return counted;
  const std::optional<Unit> per = simple_unit(text.substr(slash + 1), kilo);
  if (!per || text == "n/a") return std::nullopt;
  // ncu puts the prefix on whichever part can take one, so "%/Kbyte" is a thousand times "%/byte".
  return Unit{.scale = counted->scale * (per->of == Unit::Of::kTime ? kSecondNs / per->scale : per->scale)};
}

}  // namespace hotwarp::import
