// Small operations on UTF-8 text.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace hotwarp::inline base {

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);
bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes);

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::vector<std::string_view> split(std::string_view text, char separator);
// Line `number`, from 1, without the space around it. Empty if there is no such line.
std::string_view trimmed_line(std::string_view text, std::size_t number);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Each byte that is not UTF-8 becomes U+FFFD.
std::string valid_utf8(std::string_view text);
// Columns on a terminal: two for a wide East Asian character or an emoji, none for a combining mark.
std::size_t text_width(std::string_view text);
// At most `width` columns, ending in an ellipsis if something was cut.
std::string elide(std::string_view text, std::size_t width);

// One word, or a whole command, as a POSIX shell reads it back.
std::string shell_word(std::string_view word);
std::string shell_command(const std::vector<std::string>& words);

// The `count` candidates most like `wanted`, best first; none that is far off.
std::vector<std::string> nearest(std::string_view wanted, const std::vector<std::string>& candidates,
                                 std::size_t count);

}  // namespace hotwarp::inline base
