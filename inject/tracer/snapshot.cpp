#include "inject/tracer/snapshot.hpp"

#include <sys/resource.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "inject/replay/image.hpp"
#include "inject/tracer/host.hpp"

namespace hotwarp::trace {
namespace {

using recording::kChunk;
using recording::Obstacle;
using recording::Region;

constexpr std::uint64_t kPiece = 256 * kChunk;
constexpr std::int64_t kMostArgumentWords = 4096;
constexpr const char* kUnwritten = "its recording could not be written";

// For both copies, with a gigabyte or a twentieth of the disk left for the program. A file past the process's limit
// would end it with a signal.
std::uint64_t room_in(const std::string& folder) {
  constexpr std::uint64_t kLeastSpare = 1U << 30U, kMostSpare = 16 * kLeastSpare;
  struct statvfs disk = {};
  rlimit limit = {};
  if (statvfs(folder.c_str(), &disk) != 0 || getrlimit(RLIMIT_FSIZE, &limit) != 0) return 0;
  const std::uint64_t free = disk.f_bavail * disk.f_frsize;
  const auto spare = std::clamp<std::uint64_t>(disk.f_blocks * disk.f_frsize / 20, kLeastSpare, kMostSpare);
  return std::min<std::uint64_t>(free - std::min(free, spare), limit.rlim_cur) / 2;
}

}  // namespace

Snapshot::Snapshot(std::string folder, std::uint64_t most_bytes)
    : folder_(std::move(folder)), most_bytes_(most_bytes), room_bytes_(room_in(folder_)), piece_(kPiece, '\0') {}

Snapshot::~Snapshot() {
  for (const int file : {before_, after_}) {
    if (file >= 0) close(file);
  }
}

int Snapshot::create(const char* name) const {
  const int file = open((folder_ + "/" + name).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  return file >= 0 ? file : throw Obstacle{kUnwritten};
}

void Snapshot::write_file(const char* name, std::string_view bytes) const {
  if (bytes.size() > room_bytes_) throw Obstacle{"the disk has too little room for it"};
  const int file = create(name);
  const bool is_written = recording::write_all(file, bytes);
  if (close(file) != 0 || !is_written) throw Obstacle{kUnwritten};
}

void Snapshot::add_region(Region region) {
  region.offset = bytes_;
  bytes_ += kChunk * recording::chunks_in(region.bytes);
  if (bytes_ > most_bytes_)
    throw Obstacle{"it can reach over " + std::to_string(most_bytes_ >> 20U) + " MiB of memory; --kernel allows more"};
  if (bytes_ > room_bytes_) throw Obstacle{"the disk has too little room for it"};
  regions_.push_back(std::move(region));
}

void Snapshot::add_variable(std::string symbol, std::uint64_t address, std::uint64_t bytes) {
  add_region({.address = address, .bytes = bytes, .variable = std::move(symbol)});
}

bool Snapshot::is_known(std::uint64_t address) const {
  const auto next = ends_.upper_bound(address);
  return next != ends_.begin() && address < std::prev(next)->second;
}

bool Snapshot::follow(std::uint64_t word) {
  if (is_known(word)) return true;
  unsigned type = 0, is_managed = 0;
  CUdeviceptr range = 0, address = 0;
  std::size_t range_bytes = 0, bytes = 0;
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, 4> values{&type, &is_managed, &range, &range_bytes};
  if (HOTWARP_DRIVER(cuPointerGetAttributes)(names.size(), names.data(), values.data(), word) != CUDA_SUCCESS ||
      type == 0)
    return false;
  // Reading it would move pages, and a replay would not have the program's faults.
  if (is_managed != 0) throw Obstacle{"it uses managed memory"};
  // In virtual memory, an array may go on into the mappings that follow.
  std::uint64_t at = word;
  while (!is_known(at) && HOTWARP_DRIVER(cuMemGetAddressRange)(&address, &bytes, at) == CUDA_SUCCESS &&
         at - address < bytes) {
    ends_[address] = at = address + bytes;
    add_region({address, bytes});
    if (at >= range + range_bytes) break;
  }
  return at != word;
}

// Pairs of small integers look like addresses too, so an array that keeps disappointing is taken for data.
bool Snapshot::follow_pointers(std::string_view bytes, std::int64_t& patience) {
  constexpr std::uint64_t kLowest = std::uint64_t{1} << 33U, kHighest = std::uint64_t{1} << 48U;  // Of the driver's.
  constexpr std::uint64_t kMostTextures = 1U << 20U;
  constexpr int kWordsOfAStruct = 16;
  bool has_any = false;
  for (std::size_t at = 0; at + sizeof(std::uint64_t) <= bytes.size() && patience > 0; at += sizeof(std::uint64_t)) {
    const auto word = field<std::uint64_t>(bytes.data(), at);
    if (bytes.size() <= kChunk && word < kMostTextures) small_numbers_.insert(word);
    if (word - kLowest >= kHighest - kLowest) continue;
    const bool is_pointer = follow(word);
    patience += is_pointer ? kWordsOfAStruct : -1;
    has_any |= is_pointer;
  }
  return has_any;
}

template <class Take>
void Snapshot::download(std::size_t region, CUstream stream, Take take) {
  const Region whole = regions_[region];  // `take` may add regions.
  for (std::uint64_t at = 0; at < whole.bytes; at += kPiece) {
    const std::uint64_t bytes = std::min(kPiece, whole.bytes - at);
    constexpr const char* kUnread = "its memory could not be read";
    const auto to = reinterpret_cast<CUdeviceptr>(piece_.data());
    recording::require(HOTWARP_DRIVER(cuMemcpyAsync)(to, whole.address + at, bytes, stream), kUnread);
    recording::require(HOTWARP_DRIVER(cuStreamSynchronize)(stream), kUnread);
    take(whole.offset + at, std::string_view(piece_).substr(0, bytes));
  }
}

void Snapshot::follow_arguments(std::string_view arguments) {
  std::int64_t patience = kMostArgumentWords;
  follow_pointers(arguments, patience);
}

void Snapshot::copy_before(CUstream stream) {
  if (before_ < 0) before_ = create(recording::kBeforeFile);
  for (std::size_t& region = copied_; region < regions_.size(); ++region) {
    std::int64_t patience = kMostArgumentWords;
    download(region, stream, [&](std::uint64_t offset, std::string_view piece) {
      if (piece[0] == 0 && std::memcmp(piece.data(), piece.data() + 1, piece.size() - 1) == 0) return;
      if (follow_pointers(piece, patience)) regions_[region].holds_pointers = true;
      if (lseek(before_, static_cast<off_t>(offset), SEEK_SET) < 0 || !recording::write_all(before_, piece))
        throw Obstacle{kUnwritten};
    });
  }
  if (ftruncate(before_, static_cast<off_t>(bytes_)) != 0) throw Obstacle{kUnwritten};
}

void Snapshot::copy_after(CUstream stream) {
  after_ = create(recording::kAfterFile);
  std::string earlier(kPiece, '\0'), patch;
  for (std::size_t region = 0; region < regions_.size(); ++region) {
    download(region, stream, [&](std::uint64_t offset, std::string_view piece) {
      if (pread(before_, earlier.data(), piece.size(), static_cast<off_t>(offset)) != std::ssize(piece))
        throw Obstacle{kUnwritten};
      patch.clear();
      for (std::size_t at = 0; at < piece.size(); at += kChunk) {
        const std::string_view chunk = piece.substr(at, kChunk);
        if (chunk != std::string_view(&earlier[at], chunk.size())) recording::add_to_patch(offset + at, chunk, patch);
      }
      if (!recording::write_all(after_, patch)) throw Obstacle{kUnwritten};
    });
  }
}

}  // namespace hotwarp::trace
