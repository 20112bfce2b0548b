#include "inject/tracer/recording/snapshot.hpp"

#include <sys/resource.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <future>
#include <span>
#include <utility>

#include "inject/replay/image.hpp"
#include "inject/tracer/host.hpp"

namespace hotwarp::trace {
namespace {

using recording::kChunk;
using recording::kPiece;
using recording::Obstacle;
using recording::Region;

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

Snapshot::Snapshot(std::string folder, Limits limits)
    : folder_(std::move(folder)), limits_(limits), room_bytes_(room_in(folder_)) {}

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
  if (bytes_ > limits_.most_bytes)
    throw Obstacle{"it can reach over " + std::to_string(limits_.most_bytes >> 20U) +
                   " MiB of memory; --kernel allows more"};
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

// What is not yet known of it.
void Snapshot::add_part(std::uint64_t start, std::uint64_t end) {
  while (start < end) {
    const auto next = ends_.upper_bound(start);
    if (!is_known(start)) {
      ends_[start] = next == ends_.end() ? end : std::min(end, next->first);
      add_region({start, ends_[start] - start});
    }
    start = std::prev(next)->second;
  }
}

bool Snapshot::follow(std::uint64_t word) {
  // One array of a large allocation may begin within the part that was taken for another.
  if (is_known(word) && before_ >= 0) return true;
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
  while (HOTWARP_DRIVER(cuMemGetAddressRange)(&address, &bytes, at) == CUDA_SUCCESS && at - address < bytes) {
    const auto known = ends_.find(address);
    const bool is_whole = known != ends_.end() && known->second == address + bytes;
    // One that is far larger than a part is likely to hold many arrays, and a smaller one to be used whole.
    if (!is_whole && bytes_ + bytes > limits_.most_bytes && bytes > 4 * limits_.part_bytes) {
      // A kernel may step back a little from its pointer. One that goes further fails its replay, and is not trusted.
      add_part(std::max<std::uint64_t>(address, (at - kPiece) / kChunk * kChunk),
               std::min<std::uint64_t>(address + bytes, (at + limits_.part_bytes) / kChunk * kChunk));
      return ++parts_, true;
    }
    add_part(address, at = address + bytes);
    if (at >= range + range_bytes || (at >= word + limits_.part_bytes && 2 * bytes_ > limits_.most_bytes)) break;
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

// `look(region, piece)` sees each piece on this thread, and may add regions. `take(offset, piece)` then has it on
// another, since files and comparisons take three times as long as the copy.
template <class Look, class Take>
void Snapshot::download(CUstream stream, std::size_t first_region, Look look, Take take) {
  constexpr const char* kUnread = "its memory could not be read";
  struct Helper {
    std::string piece;
    std::future<void> work;
  };
  std::array<Helper, 4> helpers;
  std::size_t turn = 0;
  for (std::size_t region = first_region; region < regions_.size(); ++region) {
    for (std::uint64_t at = 0; at < regions_[region].bytes; at += kPiece) {
      Helper& helper = helpers.at(turn++ % helpers.size());
      if (helper.work.valid()) helper.work.get();
      helper.piece.resize(std::min(kPiece, regions_[region].bytes - at));
      const auto to = reinterpret_cast<CUdeviceptr>(helper.piece.data());
      recording::require(HOTWARP_DRIVER(cuMemcpyAsync)(to, regions_[region].address + at, helper.piece.size(), stream),
                         kUnread);
      recording::require(HOTWARP_DRIVER(cuStreamSynchronize)(stream), kUnread);
      if (!look(region, std::string_view(helper.piece))) continue;
      const SignalsBlocked blocked;
      helper.work = std::async(take, regions_[region].offset + at, std::string_view(helper.piece));
    }
  }
  for (Helper& helper : helpers) {
    if (helper.work.valid()) helper.work.get();
  }
}

void Snapshot::follow_arguments(std::string_view arguments) {
  std::int64_t patience = kMostArgumentWords;
  follow_pointers(arguments, patience);
}

void Snapshot::copy_before(CUstream stream) {
  if (before_ < 0) before_ = create(recording::kBeforeFile);
  std::int64_t patience = 0;
  const auto look = [&, last = SIZE_MAX](std::size_t region, std::string_view piece) mutable {
    if (std::exchange(last, region) != region) patience = kMostArgumentWords;
    if (piece[0] == 0 && std::memcmp(piece.data(), piece.data() + 1, piece.size() - 1) == 0) return false;
    if (follow_pointers(piece, patience)) regions_[region].holds_pointers = true;
    return true;
  };
  download(stream, copied_, look, [&](std::uint64_t offset, std::string_view piece) {
    if (pwrite(before_, piece.data(), piece.size(), static_cast<off_t>(offset)) != std::ssize(piece))
      throw Obstacle{kUnwritten};
  });
  copied_ = regions_.size();
  if (ftruncate(before_, static_cast<off_t>(bytes_)) != 0) throw Obstacle{kUnwritten};
}

void Snapshot::copy_after(CUstream stream) {
  after_ = create(recording::kAfterFile);
  const auto read_before = [&](std::uint64_t offset, std::span<char> to) {
    if (pread(before_, to.data(), to.size(), static_cast<off_t>(offset)) != std::ssize(to)) throw Obstacle{kUnwritten};
  };
  recording::PatchWriter patch(after_);
  download(
      stream, 0, [](std::size_t /*region*/, std::string_view /*piece*/) { return true; },
      [&](std::uint64_t offset, std::string_view piece) {
        std::array<char, kChunk> earlier;
        const auto is_changed = [&](std::uint64_t at, std::string_view chunk) {
          return read_before(at, earlier), chunk != std::string_view(earlier.data(), chunk.size());
        };
        if (!patch.add(offset, piece, is_changed)) throw Obstacle{kUnwritten};
      });
}

}  // namespace hotwarp::trace
