#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace re2 {
class RE2;
}

namespace hotwarp::inline base {

// A regular expression (RE2 syntax) that matches in linear time, whatever the text.
class Pattern {
 public:
  explicit Pattern(std::string_view expression);  // Throws Error if it is malformed.

  // An expression that matches `text` and nothing else, here and in ncu's `regex:` options.
  static std::string escape(std::string_view text);

  bool found_in(std::string_view text) const;
  // The first match and then its groups; a group that took no part is empty.
  std::optional<std::vector<std::string_view>> search(std::string_view text) const;
  // `rewrite` refers to groups as \1 to \9.
  std::string replace_all(std::string_view text, std::string_view rewrite) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

// The value of the first row whose pattern is found in the text.
template <class Value>
Value first_match(const std::vector<std::pair<Pattern, Value>>& table, std::string_view text, Value otherwise) {
  for (const auto& [pattern, value] : table) {
    if (pattern.found_in(text)) return value;
  }
  return otherwise;
}

}  // namespace hotwarp::inline base
