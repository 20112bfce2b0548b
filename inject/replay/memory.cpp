#include "inject/replay/memory.hpp"

#include <algorithm>
#include <mutex>

#include "inject/replay/copies.hpp"

namespace hotwarp::recording {
namespace {

// The driver honours an address only if it is aligned to the first. The second is the size of its pages.
constexpr std::uint64_t kReservation = 32U << 20U, kPage = 2U << 20U;

bool is_all(char byte, std::string_view piece) {
  return piece[0] == byte && std::memcmp(piece.data(), piece.data() + 1, piece.size() - 1) == 0;
}

Image whole(std::optional<Image> image) { return image ? *std::move(image) : throw Obstacle{kDamaged}; }

Spans spans_of(const std::vector<Region>& regions, std::uint64_t alignment) {
  Spans each, joined;
  for (const Region& one : regions) {
    if (one.variable.empty())
      each.emplace_back(one.address / alignment * alignment,
                        (one.address + one.bytes + alignment - 1) / alignment * alignment);
  }
  std::ranges::sort(each);
  for (const auto& [start, end] : each) {
    if (joined.empty() || joined.back().second < start) joined.emplace_back(start, end);
    joined.back().second = std::max(joined.back().second, end);
  }
  return joined;
}

}  // namespace

void reserve_addresses(const std::vector<Launch>& launches) {
  std::vector<Region> all;
  for (const Launch& launch : launches) all.insert(all.end(), launch.regions.begin(), launch.regions.end());
  for (const auto& [start, end] : spans_of(all, kReservation)) {
    CUdeviceptr given = 0;
    HOTWARP_DRIVER(cuMemAddressReserve)(&given, end - start, 0, start, 0);
    if (given != start) throw Obstacle{kAddressesTaken};
  }
}

DeviceMemory::DeviceMemory(const std::string& folder, const Launch& launch, CUdevice device)
    : launch_(launch),
      before_(whole(Image::before(folder, launch))),
      after_(whole(before_.patched(folder + "/" + kAfterFile))),
      mapped_(spans_of(launch.regions, kPage)) {
  for (std::uint64_t at = 0; at < launch.image_bytes(); at += kChunk) {
    if (before_.at(at) != after_.at(at)) written_.insert(at);
  }
  const CUmemAllocationProp kind{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const Spans regions = spans_of(launch.regions, 1);
  for (auto [start, end] : mapped_) {
    CUmemGenericAllocationHandle memory = 0;
    require(HOTWARP_DRIVER(cuMemCreate)(&memory, end - start, &kind, 0), kNoRoom);
    require(HOTWARP_DRIVER(cuMemMap)(start, end - start, 0, memory, 0), kNoRoom);
    HOTWARP_DRIVER(cuMemRelease)(memory);  // It lasts while it is mapped.
    require(HOTWARP_DRIVER(cuMemSetAccess)(start, end - start, &access, 1), kNoRoom);
    for (const auto& [first, last] : regions) {
      if (first < start || first >= end) continue;
      if (start < first) guards_.emplace_back(start, first);
      start = last;
    }
    if (start < end) guards_.emplace_back(start, end);
  }
  fill_guards();
}

DeviceMemory::~DeviceMemory() {  // NOLINT(bugprone-exception-escape): a driver that can map has these too.
  for (const auto& [start, end] : mapped_) HOTWARP_DRIVER(cuMemUnmap)(start, end - start);
  if (pristine_ != 0) HOTWARP_DRIVER(cuMemFree)(pristine_);
}

void DeviceMemory::fill_guards() const {
  for (const auto& [start, end] : guards_)
    require(HOTWARP_DRIVER(cuMemsetD8)(start, static_cast<char>(guard_), end - start), kNotCopied);
}

CUdeviceptr DeviceMemory::pristine() {
  if (pristine_ != 0) return pristine_;
  require(HOTWARP_DRIVER(cuMemAlloc)(&pristine_, launch_.image_bytes()), kNoRoom);
  copy_to_gpu(pristine_, {before_.at(0), launch_.image_bytes()});
  return pristine_;
}

// Calls `visit(address, offset, bytes)` for what lies in each region.
template <class Visit>
void DeviceMemory::for_each_part(const Places& places, Extent extent, Visit visit) const {
  const std::vector<Region>& regions = launch_.regions;
  const std::uint64_t end = extent.offset + extent.bytes;
  auto one =
      std::ranges::partition_point(regions, [&](auto& each) { return each.offset + each.bytes <= extent.offset; });
  for (; one != regions.end() && one->offset < end; ++one) {
    const std::uint64_t first = std::max(extent.offset, one->offset);
    if (const CUdeviceptr place = places[one - regions.begin()])
      visit(place + (first - one->offset), first, std::min(end, one->offset + one->bytes) - first);
  }
}

bool DeviceMemory::holds_as_before(std::size_t region, CUdeviceptr place) const {
  std::atomic<bool> is_same = true;
  download(place, launch_.regions[region].bytes, [&](std::uint64_t at, std::string_view piece) {
    if (piece != std::string_view(before_.at(launch_.regions[region].offset + at), piece.size())) is_same = false;
  });
  return is_same;
}

bool DeviceMemory::is_written(std::size_t region) const {
  const auto next = written_.lower_bound(launch_.regions[region].offset);
  return next != written_.end() && *next < launch_.regions[region].offset + launch_.regions[region].bytes;
}

void DeviceMemory::upload(const Places& places) const {
  for_each_part(places, {0, launch_.image_bytes()}, [&](CUdeviceptr to, std::uint64_t offset, std::uint64_t bytes) {
    copy_to_gpu(to, {before_.at(offset), bytes});
  });
}

void DeviceMemory::restore(const Places& places, Guard guard) {
  guard_ = guard;
  fill_guards();
  for_each_part(places, {0, launch_.image_bytes()}, [&](CUdeviceptr to, std::uint64_t offset, std::uint64_t bytes) {
    require(HOTWARP_DRIVER(cuMemcpyDtoD)(to, pristine() + offset, bytes), kNotCopied);
  });
}

void DeviceMemory::restore_written(const Places& places) {
  constexpr std::uint64_t kSmallGap = 64 * kChunk;  // Copying it takes less time than another call.
  for (auto chunk = written_.begin(); chunk != written_.end();) {
    Extent run{*chunk, kChunk};
    while (++chunk != written_.end() && *chunk - run.offset - run.bytes < kSmallGap)
      run.bytes = *chunk + kChunk - run.offset;
    for_each_part(places, run, [&](CUdeviceptr to, std::uint64_t offset, std::uint64_t bytes) {
      require(HOTWARP_DRIVER(cuMemcpyDtoD)(to, pristine() + offset, bytes), kNotCopied);
    });
  }
}

void DeviceMemory::clear(const Places& places, Extent extent) const {
  for_each_part(places, extent, [](CUdeviceptr address, std::uint64_t /*offset*/, std::uint64_t bytes) {
    require(HOTWARP_DRIVER(cuMemsetD8)(address, 0, bytes), kNotCopied);
  });
}

Refilling DeviceMemory::refilling(const Places& places, Extent extent) const {
  std::atomic<bool> has_any = false, has_other = false;
  for_each_part(places, extent, [&](CUdeviceptr address, std::uint64_t start, std::uint64_t bytes) {
    download(address, bytes, [&](std::uint64_t done, std::string_view piece) {
      for (std::uint64_t at = 0, offset = start + done; at < piece.size() && !has_other;) {
        const std::string_view now = piece.substr(at, kChunk - offset % kChunk), then(after_.at(offset), now.size());
        if (!has_any && !is_all(0, now)) has_any = true;
        const auto is_alike = [](char a, char b) { return a == 0 || a == b; };
        if (now != then && !is_all(0, now) && !std::ranges::equal(now, then, is_alike)) has_other = true;
        at += now.size(), offset += now.size();
      }
    });
  });
  return has_other ? Refilling::kOther : has_any ? Refilling::kAsRecorded : Refilling::kNone;
}

void DeviceMemory::dump(const Places& places, int file) {
  PatchWriter patch(file);
  std::mutex mutex;
  const auto is_changed = [&](std::uint64_t offset, std::string_view chunk) {
    if (chunk == std::string_view(after_.at(offset), chunk.size())) return false;
    const std::lock_guard lock(mutex);
    return written_.insert(offset), true;
  };
  for_each_part(places, {0, launch_.image_bytes()}, [&](CUdeviceptr address, std::uint64_t start, std::uint64_t bytes) {
    download(address, bytes, [&](std::uint64_t done, std::string_view piece) {
      if (!patch.add(start + done, piece, is_changed)) throw Obstacle{"its outputs could not be written to the disk"};
    });
  });
}

CUdeviceptr DeviceMemory::first_stray_write() const {
  CUdeviceptr found = 0;  // A guard is under two pages long, so it comes in one piece.
  for (const auto& guard : guards_) {
    download(guard.first, guard.second - guard.first, [&](std::uint64_t at, std::string_view piece) {
      if (found == 0 && !is_all(static_cast<char>(guard_), piece))
        found = guard.first + at + piece.find_first_not_of(static_cast<char>(guard_));
    });
  }
  return found;
}

}  // namespace hotwarp::recording
