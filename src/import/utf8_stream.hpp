#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "import/byte_source.hpp"

namespace hotwarp::import {

// A source's text as UTF-8 without a byte order mark, whether it was stored so or as UTF-16 or UTF-32.
class Utf8Stream {
 public:
  explicit Utf8Stream(ByteSource& source);
  ~Utf8Stream();

  // The next piece, which may end in mid-character and lasts until the next call. Empty at the end.
  std::string_view next();

 private:
  struct Decoder;
  std::unique_ptr<Decoder> decoder_;
};

// Enough to look for JSON keys in a file's head, whether it has a byte order mark or is UTF-16.
std::string ascii_only(std::string_view bytes);

}  // namespace hotwarp::import
