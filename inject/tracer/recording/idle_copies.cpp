#include "inject/tracer/recording/idle_copies.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <map>
#include <mutex>

#include "inject/tracer/calls.hpp"
#include "inject/tracer/recording/launch_call.hpp"
#include "inject/tracer/recording/recorder.hpp"
#include "inject/tracer/trace_file.hpp"

namespace hotwarp::trace {
namespace {

// Less may be a flag that has not changed yet. More takes too long to read.
constexpr std::uint64_t kFewestBytes = 4096, kMostBytes = 16U << 20U;
// These bound what the program pays: some milliseconds of reading, and of looking through arguments.
constexpr std::uint64_t kMostReadBytes = 128U << 20U, kMostLaunches = 20'000, kMostBuffers = 4096;

struct Buffer {
  std::uint64_t number, copies = 0, hash = 0;
  CUdeviceptr start = 0;  // Of its allocation, once it is watched.
  std::size_t bytes = 0;
  bool is_used = false;
};

std::mutex mutex;
auto& buffers = *new std::map<std::tuple<bool, CUdeviceptr, std::uint64_t>, Buffer>;  // A copy may come during exit.
std::atomic<int> watched = 0;
std::uint64_t read_bytes = 0, launches = 0;

// The kernel reads it for us, since the driver also takes addresses that the host cannot read. Those give nothing.
std::optional<std::uint64_t> hash_of(const char* start, std::uint64_t bytes) {
  std::vector<std::uint64_t> words(8192);
  std::uint64_t hash = 0;
  for (std::uint64_t at = 0; at < bytes; at += 8 * words.size()) {
    const iovec here{words.data(), std::min(bytes - at, 8 * words.size())};
    const iovec there{const_cast<char*>(start) + at, here.iov_len};
    if (process_vm_readv(getpid(), &here, 1, &there, 1, 0) != static_cast<ssize_t>(here.iov_len)) return std::nullopt;
    for (std::size_t i = 0; 8 * i < here.iov_len; ++i) hash = mix(hash, words[i]);
  }
  return hash;
}

void acquit(Buffer& buffer) {
  if (std::exchange(buffer.is_used, true) || buffer.bytes == 0) return;
  --watched;
  record([&](Encoder& out) { out.write(Tag::kUsedBuffer, buffer.number); });
}

// It is read at its 2nd, 4th and 8th copy and so on, which spans the run at little cost. That time is the tracer's.
bool is_as_before(Buffer& buffer, const char* host, std::uint64_t bytes) {
  if (!std::has_single_bit(buffer.copies)) return true;
  if ((read_bytes += bytes) > kMostReadBytes) return buffer.copies > 4;
  end_call();
  const std::uint64_t start_ns = now_ns();
  const std::optional<std::uint64_t> hash = hash_of(host, bytes);
  record([&](Encoder& out) { out.write(Tag::kOverhead, Span{start_ns, now_ns()}, thread_id(), false); });
  return hash && (std::exchange(buffer.hash, *hash) == *hash || buffer.copies == 2);
}

void note_copy(bool is_upload, const CUpti_CallbackData& call) {
  const auto device = field<CUdeviceptr>(call.functionParams, is_upload ? 0 : 8);
  const auto bytes = field<std::uint64_t>(call.functionParams, 16);
  if (bytes < kFewestBytes || bytes > kMostBytes) return;
  const std::lock_guard lock(mutex);
  if (buffers.size() >= kMostBuffers && !buffers.contains({is_upload, device, bytes})) return;
  Buffer& buffer = buffers.try_emplace({is_upload, device, bytes}, Buffer{buffers.size()}).first->second;
  if (buffer.is_used || ++buffer.copies == 1) return;
  if (!is_as_before(buffer, field(call.functionParams, is_upload ? 8 : 0), bytes)) return acquit(buffer);
  if (buffer.copies == 2 && launches < kMostLaunches) {
    unseen([&] { HOTWARP_DRIVER(cuMemGetAddressRange)(&buffer.start, &buffer.bytes, device); });
    watched += buffer.bytes > 0 ? 1 : 0;
  }
  if (buffer.bytes == 0) return acquit(buffer);
  if (buffer.copies >= 4) record([&](Encoder& out) { out.write(Tag::kIdleCopy, call.correlationId, buffer.number); });
}

// Without `arguments`, the work may touch anything.
void note_work(std::optional<std::string_view> arguments) {
  const std::lock_guard lock(mutex);
  for (auto& [key, buffer] : buffers) {
    if (buffer.bytes == 0 || buffer.is_used) continue;
    if (!arguments) acquit(buffer);
    for (std::size_t at = 0; arguments && at + 8 <= arguments->size(); at += 8) {
      if (field<CUdeviceptr>(arguments->data(), at) - buffer.start < buffer.bytes) acquit(buffer);
    }
  }
  if (++launches == kMostLaunches) watched = 0;
}

}  // namespace

void watch_copies(const ApiFunction& function, const CUpti_CallbackData& call) {
  if (call.functionParams == nullptr || !is_recording_calls()) return;
  if (function.effect == Effect::kUploads || function.effect == Effect::kDownloads)
    return note_copy(function.effect == Effect::kUploads, call);
  if (watched.load(std::memory_order_relaxed) <= 0) return;
  // Its target comes first, and its source second.
  if (function.effect == Effect::kMoves) return note_work({{static_cast<const char*>(call.functionParams), 16}});
  if (!function.launches() && !std::string_view(function.name).starts_with("cuMemcpy")) return;
  std::optional<std::string> arguments;
  if (const std::optional<LaunchCall> launch = read_launch_call(function.name, call.functionParams))
    unseen([&] { arguments = arguments_of(*launch); });
  note_work(arguments);
}

}  // namespace hotwarp::trace
