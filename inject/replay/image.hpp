// The memory of a recorded launch at one moment: the file `before`, with patches laid over it.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <optional>

#include "inject/replay/recorded_launch.hpp"

namespace hotwarp::recording {

constexpr std::uint64_t kPiece = 256 * kChunk;  // Memory is copied so much at a time. One system call takes its parts.

class MappedFile {
 public:
  explicit MappedFile(const std::string& path) {
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const off_t size = lseek(file, 0, SEEK_END);
    void* start = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    if (start != MAP_FAILED) bytes_ = {static_cast<const char*>(start), static_cast<std::size_t>(size)};
    is_read_ = size == 0 || start != MAP_FAILED;
    close(file);
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() { munmap(const_cast<char*>(bytes_.data()), bytes_.size()); }

  bool is_read() const { return is_read_; }
  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
  bool is_read_;
};

// Images that share a chunk have one pointer to it, so most of a comparison is of pointers.
class Image {
 public:
  // These give nothing if the file is absent or does not fit.
  static std::optional<Image> before(const std::string& folder, const Launch& launch) {
    Image image;
    const MappedFile& file = image.map(folder + "/" + kBeforeFile);
    if (!file.is_read() || file.bytes().size() != launch.image_bytes()) return std::nullopt;
    for (std::uint64_t at = 0; at < file.bytes().size(); at += kChunk) image.chunks_.push_back(&file.bytes()[at]);
    return image;
  }

  std::optional<Image> patched(const std::string& path) const {
    Image image = *this;
    const MappedFile& file = image.map(path);
    for (std::string_view rest = file.bytes(); !rest.empty(); rest.remove_prefix(sizeof(std::uint64_t) + kChunk)) {
      std::uint64_t number = chunks_.size();
      if (rest.size() >= sizeof number + kChunk) std::memcpy(&number, rest.data(), sizeof number);
      if (number >= chunks_.size()) return std::nullopt;
      image.chunks_[number] = &rest[sizeof number];
    }
    return file.is_read() ? std::optional(std::move(image)) : std::nullopt;
  }

  // It can be read as far as the end of its chunk.
  const char* at(std::uint64_t offset) const { return chunks_[offset / kChunk] + offset % kChunk; }

 private:
  const MappedFile& map(const std::string& path) { return *files_.emplace_back(std::make_shared<MappedFile>(path)); }

  std::vector<std::shared_ptr<const MappedFile>> files_;
  std::vector<const char*> chunks_;
};

inline bool write_all(int file, std::string_view bytes) {
  for (ssize_t count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    if (count = write(file, bytes.data(), bytes.size()); count <= 0) return false;
  }
  return true;
}

// Writes a patch, from several threads at once.
class PatchWriter {
 public:
  explicit PatchWriter(int file) : file_(file) {}

  // Adds each chunk of the piece for which `is_changed(offset, chunk)`, and returns whether they were written. One at
  // the end of a region may be short.
  template <class IsChanged>
  bool add(std::uint64_t offset, std::string_view piece, IsChanged is_changed) {
    static constexpr std::array<char, kChunk> kPadding{};
    std::vector<std::uint64_t> numbers(chunks_in(piece.size()));
    std::vector<iovec> parts;
    for (std::uint64_t at = 0; at < piece.size(); at += kChunk) {
      const std::string_view chunk = piece.substr(at, kChunk);
      if (!is_changed(offset + at, chunk)) continue;
      parts.push_back({&(numbers[at / kChunk] = (offset + at) / kChunk), sizeof(std::uint64_t)});
      parts.push_back({const_cast<char*>(chunk.data()), chunk.size()});
      parts.push_back({const_cast<char*>(kPadding.data()), kChunk - chunk.size()});
    }
    const auto bytes = static_cast<off_t>(parts.size() / 3 * (sizeof(std::uint64_t) + kChunk));
    return pwritev(file_, parts.data(), static_cast<int>(parts.size()), end_.fetch_add(bytes)) == bytes;
  }

 private:
  int file_;
  std::atomic<off_t> end_ = 0;
};

}  // namespace hotwarp::recording
