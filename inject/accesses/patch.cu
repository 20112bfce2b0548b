// Device functions that the Sanitizer API calls before each memory access of a patched kernel.
#include "recording.hpp"

using namespace hotwarp::probe;

namespace {

constexpr uint32_t kNoSlot = ~0U;
enum Verdict { kGoOn, kEndWarp };

__device__ uint32_t thread_in_block() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
__device__ uint32_t lane() { return thread_in_block() % kLanes; }
__device__ bool leads(uint32_t lanes) { return lane() == __ffs(lanes) - 1; }

// The timer is slow to read, so only about one call in sixty does.
__device__ void watch_time(Header& header) {
  if (static_cast<uint32_t>(clock()) % 128 > 1) return;
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  const unsigned long long start = header.start_ns != 0 ? header.start_ns : atomicCAS(&header.start_ns, 0, now);
  if (start != 0 && now > start + kFootprintNs) header.lost_footprint = 1;
  if (start != 0 && now > start + kLongestNs) header.was_ended = 1;
}

template <uint32_t kSlots>
__device__ uint32_t slot_of(unsigned long long (&keys)[kSlots], unsigned long long key) {
  for (uint32_t tries = 0; tries < kSlots; ++tries) {
    const uint32_t slot = (static_cast<uint32_t>(key) + tries * (tries + 1) / 2) % kSlots;
    unsigned long long owner = keys[slot];
    if (owner == 0) owner = atomicCAS(&keys[slot], 0, key);
    if (owner == 0 || owner == key) return slot;
  }
  return kNoSlot;
}

__device__ void mark(Recording& recording, uint64_t address, uint32_t flags) {
  const uint32_t slot = slot_of(recording.page_keys, (address >> kPageShift) + 1);
  if (slot == kNoSlot) return void(recording.header.lost_footprint = 1);
  const uint32_t sector = static_cast<uint32_t>(address) % (1U << kPageShift) / kSectorBytes, bit = 1U << sector % 32;
  const auto set = [&](uint32_t& word) {
    if (!(word & bit) && leads(__match_any_sync(__activemask(), sector + (slot << 16U)))) atomicOr(&word, bit);
  };
  if (flags & kReads) set(recording.pages[slot].read[sector / 32]);
  if (flags & kWrites) set(recording.pages[slot].written[sector / 32]);
}

// Counted blocks lie evenly over the grid. The odd step keeps them from sharing a column of it.
__device__ uint32_t place_among_counted() {
  const uint64_t block = blockIdx.x + uint64_t{gridDim.x} * (blockIdx.y + uint64_t{gridDim.y} * blockIdx.z);
  const uint64_t blocks = uint64_t{gridDim.x} * gridDim.y * gridDim.z;
  const uint32_t shift = blocks >> 32U ? 32 - __clz(blocks >> 32U) : 0;  // Wide divisions would be calls.
  if (block & ((1U << shift) - 1)) return kNoSlot;
  const uint32_t step = static_cast<uint32_t>(((blocks >> shift) + kCountedBlocks - 1) / kCountedBlocks) | 1U;
  const auto number = static_cast<uint32_t>(block >> shift);
  return number % step == step / 2 ? number / step : kNoSlot;
}

__device__ void keep(Request& request, uint32_t lanes, uint64_t address) {
  const int leader = __ffs(lanes) - 1;
  if (__shfl_sync(lanes, leads(lanes) ? atomicExch(&request.is_locked, 1) : 0, leader)) return;
  request.lanes = lanes;
  request.addresses[lane()] = address;
  __threadfence();
  __syncwarp(lanes);
  if (leads(lanes)) atomicExch(&request.is_locked, 0);
}

// Reservoir sampling: the Nth request replaces one of those kept with a chance of kSamples in N.
__device__ uint32_t sample_for(uint32_t number) {
  if (number < kSamples) return number;
  uint32_t random = number * 0x9E3779B1;
  random = (random ^ (random >> 15U)) * 0x85EBCA77;
  return __umulhi(random ^ (random >> 13U), number + 1);
}

__device__ Verdict note(void* data, uint32_t lanes, uint64_t pc, Space space, uint64_t address, uint32_t bytes,
                        uint32_t flags) {
  if (data == nullptr || (flags & kPrefetches)) return kGoOn;
  Recording& recording = *static_cast<Recording*>(data);
  Header& header = recording.header;
  if (__any_sync(lanes, header.was_ended)) return kEndWarp;
  watch_time(header);
  if (space == kGlobal && !header.lost_footprint) mark(recording, address, flags);

  const uint32_t place = place_among_counted();
  const bool is_watched = blockIdx.x == gridDim.x / 2 && blockIdx.y == gridDim.y / 2 && blockIdx.z == gridDim.z / 2 &&
                          thread_in_block() < kLanes;
  if (place == kNoSlot && !is_watched) return kGoOn;
  const uint32_t slot = slot_of(recording.site_keys, pc / 16 + (uint64_t{space} << 60U));
  if (slot == kNoSlot) return header.lost_sites = 1, kGoOn;
  Site& site = recording.sites[slot];
  uint32_t sample = kNoSlot, turn = kNoSlot;
  if (leads(lanes)) {
    if (site.pc == 0) site.pc = pc, site.space = space, site.flags = flags, site.bytes = bytes;
    if (place != kNoSlot && !header.was_counted[place]) header.was_counted[place] = 1;
    if (place != kNoSlot) sample = sample_for(static_cast<uint32_t>(atomicAdd(&site.requests, 1)));
    if (is_watched) turn = atomicAdd(&site.turns, 1);
  }
  const int leader = __ffs(lanes) - 1;
  sample = __shfl_sync(lanes, sample, leader), turn = __shfl_sync(lanes, turn, leader);
  if (sample < kSamples) keep(site.samples[sample], lanes, address);
  if (turn < kFirstTurns) keep(site.first[turn], lanes, address);
  return kGoOn;
}

// At a generic access, a lane that has called the patch of one space can be sent on into that of another. Its arguments
// are then lost, and the low half of `data` is the verdict that it has just returned.
__device__ Verdict note_once(void* data, uint64_t pc, Space space, uint64_t address, uint32_t bytes, uint32_t flags) {
  const auto low = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(data));
  const uint32_t lanes = __ballot_sync(__activemask(), low > kEndWarp);
  return low > kEndWarp ? note(data, lanes, pc, space, address, bytes, flags) : static_cast<Verdict>(low);
}

}  // namespace

#define HOTWARP_PATCH extern "C" __device__ __noinline__ Verdict

HOTWARP_PATCH on_global(void* data, uint64_t pc, uint64_t address, uint32_t bytes, uint32_t flags) {
  return note_once(data, pc, kGlobal, address, bytes, flags);
}

HOTWARP_PATCH on_shared(void* data, uint64_t pc, uint64_t address, uint32_t bytes, uint32_t flags) {
  return note_once(data, pc, kShared, address, bytes, flags);
}

HOTWARP_PATCH on_local(void* data, uint64_t pc, uint64_t address, uint32_t bytes, uint32_t flags) {
  return note_once(data, pc, kLocal, address, bytes, flags);
}

// Eight lanes give the rows of each matrix. Ending only those would leave the others waiting in the next multiply.
HOTWARP_PATCH on_matrix(void* data, uint64_t pc, uint32_t address, uint32_t bytes, uint32_t flags, uint32_t matrices) {
  const uint32_t lanes = __ballot_sync(__activemask(), lane() < 8 * matrices);
  if (lane() < 8 * matrices) note(data, lanes, pc, kShared, address, bytes, flags);
  return kGoOn;
}

// A lane without a source fills with zeros.
HOTWARP_PATCH on_copy(void* data, uint64_t pc, uint64_t from, uint32_t to, uint32_t bytes) {
  const uint32_t lanes = __activemask(), readers = __ballot_sync(lanes, from != 0);
  if (from != 0) note(data, readers, pc, kGlobal, from, bytes, kReads);
  return note(data, lanes, pc, kShared, to, bytes, kWrites);
}

// It tells how often the code around it runs. So would a shuffle, but patching those crashes some kernels.
HOTWARP_PATCH on_barrier(void* data, uint64_t pc) { return note(data, __activemask(), pc, kNoSpace, 0, 0, 0); }
