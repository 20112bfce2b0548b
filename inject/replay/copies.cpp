#include "inject/replay/copies.hpp"

#include <future>

#include "inject/replay/image.hpp"

namespace hotwarp::recording {
namespace {

constexpr std::uint64_t kThreads = 6;

char* pinned_pieces() {
  void* start = nullptr;
  require(HOTWARP_DRIVER(cuMemHostAlloc)(&start, kThreads * kPiece, CU_MEMHOSTALLOC_PORTABLE), kNoRoom);
  return static_cast<char*>(start);
}

// Calls `copy(bytes before it, pinned memory, its bytes)`.
template <class Copy>
void for_each_piece(std::uint64_t bytes, Copy copy) {
  static char* const kPieces = pinned_pieces();
  CUcontext context = nullptr;
  HOTWARP_DRIVER(cuCtxGetCurrent)(&context);
  const auto work = [&](std::uint64_t first) {
    HOTWARP_DRIVER(cuCtxSetCurrent)(context);
    for (std::uint64_t at = first; at < bytes; at += kThreads * kPiece)
      copy(at, kPieces + first, std::min(kPiece, bytes - at));
  };
  std::vector<std::future<void>> others;
  for (std::uint64_t first = kPiece; first < std::min(bytes, kThreads * kPiece); first += kPiece)
    others.push_back(std::async(work, first));
  work(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace

void copy_to_gpu(CUdeviceptr address, std::string_view bytes) {
  for_each_piece(bytes.size(), [&](std::uint64_t at, char* piece, std::uint64_t count) {
    std::memcpy(piece, &bytes[at], count);
    require(HOTWARP_DRIVER(cuMemcpyHtoD)(address + at, piece, count), kNotCopied);
  });
}

void download(CUdeviceptr address, std::uint64_t bytes,
              const std::function<void(std::uint64_t, std::string_view)>& visit) {
  for_each_piece(bytes, [&](std::uint64_t at, char* piece, std::uint64_t count) {
    require(HOTWARP_DRIVER(cuMemcpyDtoH)(piece, address + at, count), kNotCopied);
    visit(at, {piece, count});
  });
}

}  // namespace hotwarp::recording
