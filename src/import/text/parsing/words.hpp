// Taking a line of a table apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/basics.hpp"

namespace hotwarp::import {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool starts_with_digit(std::string_view text) { return !text.empty() && is_digit(text.front()); }

// The parts between gaps of at least `gap` spaces; a tab is always a gap. They point into `line`.
std::vector<std::string_view> split_at_gaps(std::string_view line, std::size_t gap = 1);
// The stretch of one line from the start of `first` to the end of `last`.
std::string_view spanning(std::string_view first, std::string_view last);

// "----- -----", "+----+----+", "|:--|--:|"
bool is_ruler(std::string_view line);
// "...", "[...]": where someone left rows out.
bool is_ellipsis(std::string_view line);

// Plain digits, as ids are written.
std::optional<std::uint64_t> parse_id(std::string_view text);
// "(256, 1, 1)", "16,384,    2,    1", "8192    1    1"
std::optional<Dim3> parse_dim3(std::string_view text);

}  // namespace hotwarp::import
