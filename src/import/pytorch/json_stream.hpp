// Walks a large JSON document one small value at a time, in fixed memory.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "import/utf8_stream.hpp"

namespace hotwarp::import {

// The caller skips the outer brackets and commas itself, so one damaged value need not cost the rest.
class JsonStream {
 public:
  // A string, or a number as it was written, under the nearest key before it. Each bracket around it adds to `depth`.
  struct Field {
    std::string_view key, value;
    int depth;
  };
  // The value that stands for the start of a list within a list at depth 3, as the shape of an operand is.
  static constexpr std::string_view kListOpens = "[";
  enum class Outcome : std::uint8_t { kWhole, kDamaged, kCutShort };

  explicit JsonStream(ByteSource& source);
  ~JsonStream();

  // The next character that is not a space, or 0 at the end.
  char peek();
  // Skips `mark` if it comes next.
  bool accept(char mark);

  // Throws Error if the value exceeds the limits on size or nesting.
  Outcome read_value();
  // Those of the latest value, as far as it was sound and down to depth 4. They last until the next call.
  const std::vector<Field>& fields() const;

  // Moves on to the next object that has `quoted_key`. Returns false if there is none.
  bool seek_object_with(std::string_view quoted_key);

 private:
  void refill();

  struct Parser;
  std::unique_ptr<Parser> parser_;
  Utf8Stream stream_;
  std::string window_;
  std::size_t at_ = 0;
  bool has_ended_ = false;
};

}  // namespace hotwarp::import
