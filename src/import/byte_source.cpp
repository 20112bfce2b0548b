#include "import/byte_source.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/progress.hpp"
#include "import/limits.hpp"

namespace hotwarp::import {

class ByteSource::Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  virtual std::size_t read(std::span<char> into) = 0;  // 0 at the end.
  virtual std::uint64_t seek_forward(std::uint64_t /*count*/) { return 0; }
  virtual std::uint64_t stored_bytes_read() const = 0;
  virtual std::uint64_t known_size() const { return 0; }  // Only a regular, uncompressed file has one.
  virtual bool was_cut_short() const { return false; }
};

namespace {

constexpr std::size_t kChunkBytes = std::size_t{128} << 10U;
constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";

class FileStream : public ByteSource::Stream {
 public:
  explicit FileStream(const std::string& path)
      : path_(path), descriptor_(path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) throw Error(std::strerror(errno), "Check the path and its permissions.");
    if (struct stat status{}; path != "-" && fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode)) {
      size_ = static_cast<std::uint64_t>(status.st_size);
    }
  }
  ~FileStream() override { close(descriptor_); }

  std::size_t read(std::span<char> into) override {
    const ssize_t count = ::read(descriptor_, into.data(), into.size());
    if (count < 0) throw Error(std::strerror(errno), "Check that the file is readable.");
    constexpr std::uint64_t kBytesPerUpdate = std::uint64_t{16} << 20U;
    const std::uint64_t before = std::exchange(offset_, offset_ + static_cast<std::uint64_t>(count));
    if (size_ > 0 && offset_ / kBytesPerUpdate != before / kBytesPerUpdate) {
      show_activity(strf("Reading {}: {}%", path_, 100 * offset_ / size_));
    }
    return static_cast<std::size_t>(count);
  }

  std::uint64_t seek_forward(std::uint64_t count) override {
    const std::uint64_t skipped = std::min(count, size_ - std::min(size_, offset_));
    if (skipped > 0) lseek(descriptor_, static_cast<off_t>(offset_ += skipped), SEEK_SET);
    return skipped;
  }

  std::uint64_t stored_bytes_read() const override { return offset_; }
  std::uint64_t known_size() const override { return size_; }

 private:
  std::string path_;
  int descriptor_;
  std::uint64_t size_ = 0, offset_ = 0;
};

class InMemoryStream : public ByteSource::Stream {
 public:
  explicit InMemoryStream(std::string bytes) : bytes_(std::move(bytes)) {}

  std::size_t read(std::span<char> into) override {
    const std::size_t count = bytes_.copy(into.data(), into.size(), offset_);
    offset_ += count;
    return count;
  }
  std::uint64_t stored_bytes_read() const override { return offset_; }

 private:
  std::string bytes_;
  std::size_t offset_ = 0;
};

// Feeds a decoder, and stops a small file from expanding without end.
class Decompressor : public ByteSource::Stream {
 public:
  Decompressor(ByteSource compressed, const Stream& stored) : compressed_(std::move(compressed)), stored_(stored) {}

  std::size_t read(std::span<char> into) final {
    while (true) {
      const std::string_view input = compressed_.peek(kChunkBytes);
      if (!in_frame_ && input.find_first_not_of('\0') == std::string_view::npos) return 0;  // Zeros pad a block.
      const Decoded decoded = decode(input, into);
      compressed_.skip(decoded.consumed);
      if (decoded.consumed == 0 && decoded.produced == 0) return 0;
      in_frame_ = !decoded.ends_frame;
      produced_ += decoded.produced;
      if (produced_ > std::max(kCompressionRatioFloorBytes, kMostCompressionRatio * stored_bytes_read())) {
        throw Error(strf("it decompresses to over {} times its size, which no profile does", kMostCompressionRatio),
                    "If it is a profile, decompress it yourself and pass the result.");
      }
      if (decoded.produced > 0) return decoded.produced;
    }
  }

  std::uint64_t stored_bytes_read() const final { return stored_.stored_bytes_read(); }
  bool was_cut_short() const final { return in_frame_; }

 protected:
  struct Decoded {
    std::size_t consumed, produced;
    bool ends_frame;
  };
  virtual Decoded decode(std::string_view input, std::span<char> into) = 0;

  [[noreturn]] static void damaged(const char* why) {
    throw Error(strf("its compressed data is damaged ({})", why == nullptr ? "no detail" : why),
                "Copy the file again from where it was made, in binary mode.");
  }

 private:
  ByteSource compressed_;
  const Stream& stored_;
  std::uint64_t produced_ = 0;
  bool in_frame_ = false;
};

class GzipStream : public Decompressor {
 public:
  GzipStream(ByteSource compressed, const Stream& stored) : Decompressor(std::move(compressed), stored) {
    constexpr int kGzipWindow = 16 + MAX_WBITS;
    if (inflateInit2(&state_, kGzipWindow) != Z_OK) throw std::bad_alloc();
  }
  ~GzipStream() override { inflateEnd(&state_); }

 private:
  Decoded decode(std::string_view input, std::span<char> into) override {
    state_.next_in = reinterpret_cast<const Bytef*>(input.data());
    state_.avail_in = static_cast<uInt>(input.size());
    state_.next_out = reinterpret_cast<Bytef*>(into.data());
    state_.avail_out = static_cast<uInt>(into.size());
    const int status = inflate(&state_, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) damaged(state_.msg);
    if (status == Z_STREAM_END) inflateReset(&state_);
    return {input.size() - state_.avail_in, into.size() - state_.avail_out, status == Z_STREAM_END};
  }

  z_stream state_{};
};

class ZstdStream : public Decompressor {
 public:
  using Decompressor::Decompressor;

 private:
  Decoded decode(std::string_view input, std::span<char> into) override {
    if (!state_) throw std::bad_alloc();
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{into.data(), into.size(), 0};
    const std::size_t status = ZSTD_decompressStream(state_.get(), &out, &in);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
      throw Error("it was compressed with a window of over 128 MB, which takes too much memory to decompress here",
                  "Decompress it with `zstd -d --long=31`, and pass the result.");
    }
    if (ZSTD_isError(status) != 0) damaged(ZSTD_getErrorName(status));
    return {in.pos, out.pos, status == 0};
  }

  // The window can be 128 MB, and `new` gives it huge pages.
  static constexpr ZSTD_customMem kMemory{[](void*, std::size_t bytes) { return operator new(bytes, std::nothrow); },
                                          [](void*, void* memory) { operator delete(memory); }, nullptr};
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> state_{ZSTD_createDCtx_advanced(kMemory), ZSTD_freeDCtx};
};

}  // namespace

ByteSource::ByteSource(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}
ByteSource::ByteSource(ByteSource&& other) noexcept = default;
ByteSource& ByteSource::operator=(ByteSource&& other) noexcept = default;
ByteSource::~ByteSource() = default;

ByteSource ByteSource::open(const std::string& path) { return unwrap(ByteSource(std::make_unique<FileStream>(path))); }

ByteSource ByteSource::from_memory(std::string bytes) {
  return unwrap(ByteSource(std::make_unique<InMemoryStream>(std::move(bytes))));
}

ByteSource ByteSource::unwrap(ByteSource source) {
  const Stream& stored = *source.stream_;
  for (int layers = 0;; ++layers) {
    const std::string_view magic = source.peek(kZstdMagic.size());
    const bool is_gzip = magic.starts_with(kGzipMagic);
    if (!is_gzip && magic != kZstdMagic) return source;
    if (layers == kMostCompressionLayers) {
      throw Error(strf("it has more than {} layers of compression", layers),
                  "Decompress it yourself and pass the result.");
    }
    source = is_gzip ? ByteSource(std::make_unique<GzipStream>(std::move(source), stored))
                     : ByteSource(std::make_unique<ZstdStream>(std::move(source), stored));
  }
}

std::string_view ByteSource::peek(std::size_t count) {
  if (end_ - begin_ < count) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    while (end_ < count) {
      // The buffer grows with the bytes that really arrive, never with a length that the file merely claims.
      if (end_ == buffer_.size()) buffer_.resize(std::min(2 * end_, count) + kChunkBytes);
      const std::size_t room = std::min(buffer_.size() - end_, std::max(count - end_, kChunkBytes));
      const std::size_t arrived = stream_->read({buffer_.data() + end_, room});
      if (arrived == 0) break;
      end_ += arrived;
    }
  }
  return {buffer_.data() + begin_, std::min(count, end_ - begin_)};
}

std::string_view ByteSource::take(std::size_t count) {
  const std::string_view bytes = peek(count);
  begin_ += bytes.size();
  position_ += bytes.size();
  return bytes;
}

std::optional<std::string> ByteSource::take_rest(std::size_t most) {
  if (stream_->known_size() > position_ + most) return std::nullopt;
  std::string bytes;
  for (auto piece = take(kChunkBytes); !piece.empty(); piece = take(kChunkBytes)) {
    if (bytes.append(piece).size() > most) return std::nullopt;
  }
  return bytes;
}

std::uint64_t ByteSource::skip(std::uint64_t count) {
  const std::uint64_t target = position_ + count;
  take(std::min<std::uint64_t>(count, end_ - begin_));
  position_ += stream_->seek_forward(target - position_);
  while (position_ < target && !take(std::min<std::uint64_t>(target - position_, kChunkBytes)).empty()) {
  }
  return count - (target - position_);
}

bool ByteSource::is_plain_file() const { return stream_->known_size() > 0; }

bool ByteSource::was_cut_short() const { return stream_->was_cut_short(); }

}  // namespace hotwarp::import
