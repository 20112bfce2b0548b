#include "import/text/parsing/lines.hpp"

#include <algorithm>
#include <array>

#include "base/pattern.hpp"
#include "import/text/parsing/limits.hpp"
#include "import/text/parsing/words.hpp"

namespace hotwarp::import {
namespace {

constexpr char kEscape = '\x1b';

bool is_control(char byte) { return byte >= 0 && byte < ' ' && byte != kEscape && (byte < '\b' || byte > '\r'); }

// No-break, narrow no-break and thin spaces, and the typographic apostrophe of Swiss numbers.
constexpr std::array<std::string_view, 3> kSpecialSpaces{"\u00a0", "\u202f", "\u2009"};
constexpr std::array<std::string_view, 2> kOtherGroupMarks{"\u2019", "\xa0"};
constexpr std::string_view kByteOrderMark = "\ufeff";

std::string without_special_characters(std::string_view line) {
  std::string plain;
  while (!line.empty()) {
    const auto length_of_any = [&](const auto& marks) {
      const auto found = std::find_if(marks.begin(), marks.end(), [&](auto mark) { return line.starts_with(mark); });
      return found == marks.end() ? 0 : found->size();
    };
    const std::size_t space = length_of_any(kSpecialSpaces), mark = space + length_of_any(kOtherGroupMarks);
    if (mark > 0 && !plain.empty() && is_digit(plain.back()) && starts_with_digit(line.substr(mark))) {
      plain += '\'';
      line.remove_prefix(mark);
    } else if (line.starts_with(kByteOrderMark)) {  // Where two files were joined.
      line.remove_prefix(kByteOrderMark.size());
    } else {
      plain += space > 0 ? ' ' : line.front();
      line.remove_prefix(std::max<std::size_t>(space, 1));
    }
  }
  return plain;
}

void tidy(std::string& line) {
  static const Pattern kTerminalCode(R"(\x1b\[[0-9;?]*[A-Za-z])");
  // A Markdown quote, a comment in source code, the time stamp of a CI log.
  static const Pattern kMargin(R"(^(?: {0,3}>+ ?| *// ?|\d{4}-\d\d-\d\dT[\d:.]+Z ))");
  if (std::any_of(line.begin(), line.end(), [](char byte) { return (byte & 0x80) != 0 || byte == kEscape; })) {
    line = without_special_characters(kTerminalCode.replace_all(line, ""));
  }
  const std::size_t first = line.find_first_not_of(' ');
  const bool may_have_margin =
      first != std::string::npos && (line[first] == '>' || line[first] == '/' || line.starts_with("20"));
  if (may_have_margin) line = kMargin.replace_all(line, "");
}

}  // namespace

bool LineReader::refill() {
  piece_ = stream_.next();
  bytes_ += piece_.size();
  kTextBytes.check(bytes_);
  // Random bytes are 10% control characters. Text has next to none, though a log may hold a few.
  constexpr std::uint64_t kInspectedBytes = 1'000'000, kFewControlBytes = 8;
  if (bytes_ < kInspectedBytes) {
    control_bytes_ += static_cast<std::uint64_t>(std::count_if(piece_.begin(), piece_.end(), is_control));
    if (control_bytes_ > kFewControlBytes + bytes_ / 25) {
      throw Error("it is binary, and not in any profile format that hotwarp reads",
                  "Pass a .ncu-rep, .nsys-rep or .sqlite file, a PyTorch trace, or a profiler's text or CSV. "
                  "If it is an archive, extract it first.");
    }
  }
  return !piece_.empty();
}

std::optional<std::string_view> LineReader::next() {
  line_.clear();
  is_unfinished_ = true;
  while (is_unfinished_ && (!piece_.empty() || refill())) {
    if (follows_return_ && piece_.front() == '\n') piece_.remove_prefix(1);
    const auto* const end = std::find_if(piece_.begin(), piece_.end(), [](char c) { return c == '\n' || c == '\r'; });
    line_.append(piece_.begin(), end);
    kLineBytes.check(line_.size());
    is_unfinished_ = end == piece_.end();
    follows_return_ = !is_unfinished_ && *end == '\r';
    piece_ = {is_unfinished_ ? end : end + 1, piece_.end()};
  }
  if (is_unfinished_ && line_.empty()) return std::nullopt;
  kLines.check(++number_);
  tidy(line_);
  return line_;
}

}  // namespace hotwarp::import
