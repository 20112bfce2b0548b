#include "experiment/shell_words.hpp"

#include "base/error.hpp"
#include "base/format.hpp"

namespace hotwarp::experiment {

static std::vector<std::string> split_at_spaces(std::string_view text, bool is_command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const std::string_view special = quote == '\'' ? "" : quote == '"' ? "$`\\" : "$`|&;<>()*?[~#\n";
    if (is_command && special.find(letter) != std::string_view::npos) return {"sh", "-c", std::string(text)};
    if (quote == 0 && (letter == ' ' || letter == '\t' || letter == '\n' || (letter == '\r' && !is_command))) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (quote == 0 ? letter == '\'' || letter == '"' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back() += quote != '\'' && letter == '\\' && at + 1 < text.size() ? text[++at] : letter;
    }
  }
  if (quote != 0) throw Error(strf("a quote is not closed in: {}", text), "Close it, or escape it with a backslash.");
  return words;
}

std::vector<std::string> split_words(std::string_view text) { return split_at_spaces(text, false); }

std::vector<std::string> split_command(std::string_view text) { return split_at_spaces(text, true); }

}  // namespace hotwarp::experiment
