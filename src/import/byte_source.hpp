// Input as a stream of bytes, with compression taken off.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace hotwarp::import {

class ByteSource {
 public:
  // Each unwraps gzip and zstd, chosen by content, and throws Error on damage or past the limits in limits.hpp.
  static ByteSource open(const std::string& path);  // "-" is standard input.
  static ByteSource from_memory(std::string bytes);

  ByteSource(ByteSource&& other) noexcept;
  ByteSource& operator=(ByteSource&& other) noexcept;
  ~ByteSource();

  // The next `count` bytes, fewer only at the end. A view lasts until the next call.
  std::string_view peek(std::size_t count);
  std::string_view take(std::size_t count);
  // All that is left, or nothing if that is more than `most` bytes.
  std::optional<std::string> take_rest(std::size_t most);
  // Returns how many bytes were passed over.
  std::uint64_t skip(std::uint64_t count);

  std::uint64_t position() const { return position_; }
  bool is_plain_file() const;
  // Whether a compressed stream stopped in mid-frame. Known once the end is reached.
  bool was_cut_short() const;

  class Stream;

 private:
  explicit ByteSource(std::unique_ptr<Stream> stream);
  static ByteSource unwrap(ByteSource source);

  std::unique_ptr<Stream> stream_;
  std::string buffer_;
  std::size_t begin_ = 0, end_ = 0;
  std::uint64_t position_ = 0;
};

}  // namespace hotwarp::import
