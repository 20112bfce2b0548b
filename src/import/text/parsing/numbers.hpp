// Numbers in any locale's spelling.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotwarp::import {

// "n/a", "nan", "None", "-", nothing at all, and the like.
bool is_absent(std::string_view cell);

// Most numbers say for themselves what their marks mean: 1,234,567 and 12,5 and 0.125 and 1.234,5. Only one mark before
// three digits (1.234) leaves doubt, which the file's other numbers settle. So a text is read twice with one reader:
// first to gather that evidence, then, after `forget_doubts`, for its values.
class NumberReader {
 public:
  enum class Kind : std::uint8_t {
    kWhole,   // A count, whose mark can only group digits.
    kReal,    // Anything else.
    kMetric,  // A real number from ncu, which prints 0, 2 or 6 decimals, though a spreadsheet may cut 6 to 3.
  };

  // `decimal` is the user's word on the decimal mark, which settles every doubt.
  explicit NumberReader(std::optional<char> decimal = {}) : decimal_(decimal) {}

  // Nothing if `text` is not a finite number.
  std::optional<double> read(std::string_view text, Kind kind);

  void set_line(std::uint64_t line) { line_ = line; }
  std::uint64_t line() const { return line_; }
  void forget_doubts() { doubts_.clear(); }
  // Throws Error if the evidence, now complete, does not bear out how some number was read.
  void check_doubts() const;
  // Whether some number had an exponent in a spreadsheet's style, and so has lost digits.
  bool saw_rounded() const { return saw_rounded_; }

 private:
  struct Doubt {
    char mark;
    Kind kind;
    std::optional<bool> was_decimal;
    std::string text;
    std::uint64_t line;
  };

  std::optional<bool> is_decimal(char mark, Kind kind) const;
  bool settle(std::string_view text, char mark, Kind kind);
  void vote_for_decimal(char mark) { ++(mark == '.' ? point_votes_ : comma_votes_); }

  std::optional<char> decimal_;
  std::uint64_t point_votes_ = 0, comma_votes_ = 0, line_ = 0;
  bool saw_padded_metric_ = false, saw_rounded_ = false;
  std::vector<Doubt> doubts_;  // The first of each sort.
};

}  // namespace hotwarp::import
