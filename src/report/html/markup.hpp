// Users' text inside HTML and SVG.
#pragma once

#include <string>
#include <string_view>
#include <vector>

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

// A key such as "kernel:NAME", made short and plain enough for an attribute and an address.
std::string page_key(const std::string& key);

// The attributes, with a leading space, by which assets/selection.js knows what an element is and what belongs to it.
std::string key_attributes(const std::string& key, const std::vector<std::string>& related = {});

}  // namespace hotwarp::report
