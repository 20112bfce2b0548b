// Copies the memory that a launch can reach, before it and after it. It only reads, and takes none of the GPU's memory.
#pragma once

#include <map>
#include <set>

#include "inject/replay/driver.hpp"
#include "inject/replay/recorded_launch.hpp"

namespace hotwarp::trace {

// The GPU must be idle. All of this throws recording::Obstacle.
class Snapshot {
 public:
  struct Limits {
    std::uint64_t most_bytes = 0;
    std::uint64_t part_bytes = 0;  // What is taken at a pointer into an allocation that does not fit.
  };

  Snapshot(std::string folder, Limits limits);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

  void add_variable(std::string symbol, std::uint64_t address, std::uint64_t bytes);
  // Any aligned word of the arguments, or of memory that they lead to, may be a pointer.
  void follow_arguments(std::string_view arguments);
  bool follow(std::uint64_t word);  // Returns whether it is one.
  // Of what has been added since the last time.
  void copy_before(CUstream stream);
  void copy_after(CUstream stream);
  void write_file(const char* name, std::string_view bytes) const;

  const std::vector<recording::Region>& regions() const { return regions_; }
  std::uint64_t parts() const { return parts_; }
  // The words of the arguments and of small regions that could be handles.
  const std::set<std::uint64_t>& small_numbers() const { return small_numbers_; }

 private:
  void add_region(recording::Region region);
  void add_part(std::uint64_t start, std::uint64_t end);
  bool is_known(std::uint64_t address) const;
  bool follow_pointers(std::string_view bytes, std::int64_t& patience);
  int create(const char* name) const;
  template <class Look, class Take>
  void download(CUstream stream, std::size_t first_region, Look look, Take take);

  std::string folder_;
  Limits limits_;
  std::uint64_t room_bytes_, bytes_ = 0, parts_ = 0;
  std::vector<recording::Region> regions_;
  std::map<std::uint64_t, std::uint64_t> ends_;  // Of each region that is no variable, by its address.
  std::set<std::uint64_t> small_numbers_;
  std::size_t copied_ = 0;  // Regions.
  int before_ = -1, after_ = -1;
};

}  // namespace hotwarp::trace
