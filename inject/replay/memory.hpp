// A recorded launch's memory on the GPU, at the addresses that it had, since it may hold pointers to itself.
#pragma once

#include <set>

#include "inject/replay/driver.hpp"
#include "inject/replay/image.hpp"

namespace hotwarp::recording {

struct Extent {
  std::uint64_t offset, bytes;  // In the image.
};

// Where each region is for one module, which has variables of its own. Zero for one that it lacks.
using Places = std::vector<CUdeviceptr>;

class DeviceMemory {
 public:
  // Takes the addresses, which is best done before there is a context to take them first.
  DeviceMemory(const std::string& folder, const Launch& launch);

  void upload(CUdevice device);
  bool holds_as_before(std::size_t region, CUdeviceptr place) const;
  bool is_written(std::size_t region) const;

  void restore(const Places& places) const;
  // Only the chunks that any launch has been seen to change.
  void restore_written(const Places& places) const;
  void clear(const Places& places, Extent extent) const;
  // Whether what is not zero there is as the program's own launch left it, and is not nothing.
  bool is_refilled(const Places& places, Extent extent) const;

  // Writes a patch of what is not as the program's own launch left it.
  void dump(const Places& places, int file);
  // The first address outside all regions that was written to, or zero.
  CUdeviceptr first_stray_write() const;

 private:
  using Spans = std::vector<std::pair<CUdeviceptr, CUdeviceptr>>;

  Spans spans(std::uint64_t alignment) const;
  template <class Visit>
  void for_each_part(const Places& places, Extent extent, Visit visit) const;
  template <class Visit>
  void download(CUdeviceptr address, std::uint64_t bytes, Visit visit) const;

  const Launch& launch_;
  Image before_, after_;
  Spans guards_;
  CUdeviceptr pristine_ = 0;
  char* piece_ = nullptr;
  std::set<std::uint64_t> written_;  // Chunks, by their offsets.
};

}  // namespace hotwarp::recording
