// Users' text inside HTML and SVG.
#pragma once

#include <string>
#include <string_view>

namespace hotwarp::report {

// Room for any sentence or command of a report; only an extremely long name is cut.
constexpr std::size_t kLongestText = 1500;

// At most `width` columns, safe as an element's content and as an attribute in double quotes. What XML forbids
// (control characters, bytes that are not UTF-8) is replaced.
std::string markup_text(std::string_view text, std::size_t width = kLongestText);

// The same, with `backticks` turned into <code>.
std::string markup_prose(std::string_view text);

// Like `markup_text`, but keeps the line breaks.
std::string markup_lines(std::string_view text);

}  // namespace hotwarp::report
