#include "report/html/markup.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::report {

std::string markup_text(std::string_view text, std::size_t width) {
  std::string out;
  for (const char byte : elide(valid_utf8(text), width)) {
    if (contains("<>&\"", {&byte, 1})) {
      out += strf("&#{};", static_cast<int>(byte));
    } else {
      out += static_cast<unsigned char>(byte) < ' ' ? ' ' : byte;
    }
  }
  return replace_all(replace_all(out, "\uFFFE", "\uFFFD"), "\uFFFF", "\uFFFD");
}

std::string markup_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(markup_text(line));
  return join(lines, "\n");
}

std::string markup_prose(std::string_view text) {
  std::string safe = markup_text(text);
  const std::vector<std::string_view> parts = split(safe, '`');
  if (parts.size() % 2 == 0) return safe;
  std::string out;
  for (std::size_t i = 0; i < parts.size(); ++i)
    out += strf("{}{}{}", i % 2 == 1 ? "<code>" : "", parts[i], i % 2 == 1 ? "</code>" : "");
  return out;
}

std::string page_key(const std::string& key) {
  if (key.empty()) return {};
  return strf("{}-{:012x}", key.substr(0, key.find(':')), std::hash<std::string>()(key) >> 16);
}

std::string key_attributes(const std::string& key, const std::vector<std::string>& related) {
  std::string others;
  for (const std::string& one : related) others += (others.empty() ? "" : " ") + page_key(one);
  return strf(R"( data-key="{}"{})", page_key(key), others.empty() ? "" : strf(R"( data-related="{}")", others));
}

}  // namespace hotwarp::report
