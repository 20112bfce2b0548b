// A recorded launch's memory on the GPU, at the addresses that it had, since it may hold pointers to itself.
#pragma once

#include <set>

#include "inject/replay/driver.hpp"
#include "inject/replay/image.hpp"
#include "inject/replay/protocol.hpp"

namespace hotwarp::recording {

struct Extent {
  std::uint64_t offset, bytes;  // In the image.
};

using Spans = std::vector<std::pair<CUdeviceptr, CUdeviceptr>>;

// Where each region is for one module, which has variables of its own. Zero for one that it lacks.
using Places = std::vector<CUdeviceptr>;

// The byte around the regions, as a floating-point number. One that is read shows in the outputs if it is huge, but
// then nothing that is added to it shows.
enum class Guard : char { kHuge = 0x5A, kTiny = 0x11 };

// Takes the addresses of all those launches, which is best done before there is a context to take them first.
void reserve_addresses(const std::vector<Launch>& launches);

class DeviceMemory {
 public:
  // It holds nothing yet. The device's context is current.
  DeviceMemory(const std::string& folder, const Launch& launch, CUdevice device);
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  bool holds_as_before(std::size_t region, CUdeviceptr place) const;
  bool is_written(std::size_t region) const;

  void upload(const Places& places) const;
  // The same from a copy on the GPU, which is made the first time.
  void restore(const Places& places, Guard guard = Guard::kHuge);
  // Only the chunks that any launch has been seen to change.
  void restore_written(const Places& places);
  void clear(const Places& places, Extent extent) const;
  Refilling refilling(const Places& places, Extent extent) const;

  // Writes a patch of what is not as the program's own launch left it.
  void dump(const Places& places, int file);
  // The first address outside all regions that was written to, or zero.
  CUdeviceptr first_stray_write() const;

 private:
  void fill_guards() const;
  CUdeviceptr pristine();
  template <class Visit>
  void for_each_part(const Places& places, Extent extent, Visit visit) const;

  const Launch& launch_;
  Image before_, after_;
  Spans mapped_, guards_;
  Guard guard_ = Guard::kHuge;
  CUdeviceptr pristine_ = 0;
  std::set<std::uint64_t> written_;  // Chunks, by their offsets.
};

}  // namespace hotwarp::recording
