#include "import/text/parsing/words.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "base/text.hpp"
#include "import/text/parsing/limits.hpp"

namespace hotwarp::import {

std::vector<std::string_view> split_at_gaps(std::string_view line, std::size_t gap) {
  std::vector<std::string_view> parts;
  std::size_t end = 0;
  for (std::size_t start = line.find_first_not_of(" \t"); start != std::string_view::npos;
       start = line.find_first_not_of(" \t", end)) {
    const bool continues = !parts.empty() && start - end < gap && line[end] != '\t';
    end = std::min(line.find_first_of(" \t", start), line.size());
    const std::string_view word = line.substr(start, end - start);
    if (continues || parts.size() == kColumns.most) {
      parts.back() = spanning(parts.back(), word);
    } else {
      parts.push_back(word);
    }
  }
  return parts;
}

std::string_view spanning(std::string_view first, std::string_view last) { return {first.begin(), last.end()}; }

bool is_ruler(std::string_view line) {
  return line.find_first_not_of("-+|: \t") == std::string_view::npos && contains(line, "-");
}

bool is_ellipsis(std::string_view line) {
  const std::string_view text = trim(line);
  constexpr std::size_t kLongest = 16;  // "[... snip ...]"
  return text.size() <= kLongest && starts_with_any(text, {"..", "…", "[..", "(..", "<..", "[…"});
}

std::optional<std::uint64_t> parse_id(std::string_view text) {
  std::uint64_t id = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), id);
  return error == std::errc() && end == text.end() ? std::optional(id) : std::nullopt;
}

std::optional<Dim3> parse_dim3(std::string_view text) {
  constexpr std::size_t kLongest = 64;
  if (text.size() > kLongest) return std::nullopt;
  // A comma separates the sizes, unless spaces already do: then it may group one size's digits.
  std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() != 3) parts = split_at_gaps(text);
  std::vector<std::uint32_t> sizes;
  for (const std::string_view part : parts) {
    std::string digits(part);
    std::erase_if(digits, [](char letter) { return contains("(),.' ", {&letter, 1}); });
    if (digits.empty()) continue;
    const auto size = parse_id(digits);
    if (!size || *size == 0 || *size > std::numeric_limits<std::uint32_t>::max()) return std::nullopt;
    sizes.push_back(static_cast<std::uint32_t>(*size));
  }
  return sizes.size() == 3 ? std::optional(Dim3{sizes[0], sizes[1], sizes[2]}) : std::nullopt;
}

}  // namespace hotwarp::import
