#include "import/utf8_stream.hpp"

#include <rapidjson/encodedstream.h>
#include <rapidjson/stringbuffer.h>

namespace hotwarp::import {
namespace {

constexpr std::size_t kPieceBytes = 65536;

// The names are those that RapidJSON asks of a byte stream.
struct Bytes {
  using Ch = char;

  const char* Peek4() const { return source.peek(4).size() == 4 ? source.peek(4).data() : nullptr; }
  char Take() {
    const std::string_view byte = source.take(1);
    ended = byte.empty();
    return ended ? '\0' : byte.front();
  }

  ByteSource& source;
  bool ended = false;
};

}  // namespace

struct Utf8Stream::Decoder {
  explicit Decoder(ByteSource& source) : bytes{source}, units(bytes) {}

  Bytes bytes;
  rapidjson::AutoUTFInputStream<unsigned, Bytes> units;  // Always one unit ahead.
  rapidjson::StringBuffer piece;
  bool has_begun = false;
};

Utf8Stream::Utf8Stream(ByteSource& source) : decoder_(std::make_unique<Decoder>(source)) {}
Utf8Stream::~Utf8Stream() = default;

std::string_view Utf8Stream::next() {
  auto& [bytes, units, piece, has_begun] = *decoder_;
  piece.Clear();
  if (units.GetType() == rapidjson::kUTF8) {
    if (has_begun || bytes.ended) return bytes.source.take(kPieceBytes);
    has_begun = true;
    piece.Put(static_cast<char>(units.Peek()));
  } else {
    while (!bytes.ended && piece.GetSize() < kPieceBytes) {
      if (!rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>::Transcode(units, piece)) {
        piece.Put('?');
      }
    }
  }
  return {piece.GetString(), piece.GetSize()};
}

std::string ascii_only(std::string_view bytes) {
  std::string ascii(bytes);
  std::erase_if(ascii, [](char byte) { return byte == '\0' || (byte & 0x80) != 0; });
  return ascii;
}

}  // namespace hotwarp::import
