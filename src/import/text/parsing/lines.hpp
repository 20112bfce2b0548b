#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "import/utf8_stream.hpp"

namespace hotwarp::import {

// The lines of a text, without what a terminal or an editor added: colours, quote marks and special spaces.
// A special space between two digits becomes an apostrophe, so that a number stays one word of the same width.
class LineReader {
 public:
  explicit LineReader(ByteSource& source) : stream_(source) {}

  // Lasts until the next call. Throws Error if the bytes are not text or exceed a limit.
  std::optional<std::string_view> next();

  std::uint64_t number() const { return number_; }
  // Whether the latest line stopped at the end of the text, without a line break.
  bool is_unfinished() const { return is_unfinished_; }

 private:
  bool refill();

  Utf8Stream stream_;
  std::string_view piece_;
  std::string line_;
  std::uint64_t number_ = 0, bytes_ = 0, control_bytes_ = 0;
  bool follows_return_ = false, is_unfinished_ = false;
};

}  // namespace hotwarp::import
