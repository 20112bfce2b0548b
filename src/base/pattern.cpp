#include "base/pattern.hpp"

#include <re2/re2.h>

#include "base/error.hpp"
#include "base/format.hpp"

namespace hotwarp::inline base {
namespace {

re2::StringPiece piece(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace

Pattern::Pattern(std::string_view expression) : compiled_(std::make_shared<RE2>(piece(expression), RE2::Quiet)) {
  if (!compiled_->ok()) {
    throw Error(strf("'{}' is not a regular expression: {}", expression, compiled_->error()),
                R"(To match one of \.^$|?*+()[]{} literally, put a backslash before it.)");
  }
}

std::string Pattern::escape(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view(R"(\.^$|?*+()[]{})").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

bool Pattern::found_in(std::string_view text) const { return RE2::PartialMatch(piece(text), *compiled_); }

std::optional<std::vector<std::string_view>> Pattern::search(std::string_view text) const {
  const int count = compiled_->NumberOfCapturingGroups() + 1;
  std::vector<re2::StringPiece> pieces(static_cast<std::size_t>(count));
  if (!compiled_->Match(piece(text), 0, text.size(), RE2::UNANCHORED, pieces.data(), count)) return std::nullopt;
  std::vector<std::string_view> groups;
  groups.reserve(pieces.size());
  for (const re2::StringPiece& group : pieces) groups.emplace_back(group.data(), group.size());
  return groups;
}

std::string Pattern::replace_all(std::string_view text, std::string_view rewrite) const {
  std::string result(text);
  RE2::GlobalReplace(&result, *compiled_, piece(rewrite));
  return result;
}

}  // namespace hotwarp::inline base
