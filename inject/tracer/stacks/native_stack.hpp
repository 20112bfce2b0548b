// The calling thread's native frames. Unwinding takes tens of microseconds, so each stack is unwound once. After that
// it is known again by its return addresses, which still lie where they lay.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "inject/tracer/encoder.hpp"

namespace hotwarp::trace {

struct Module {
  std::uintptr_t base = 0, start = 0, end = 0;  // What its addresses count from, and where its code lies.
  std::string path = {}, build_id = {};
};

struct NativeStack {
  struct Frame {
    const std::uintptr_t* slot;  // Where its return address lies. Null if that was not found.
    std::uintptr_t address;
  };

  std::vector<Frame> frames;  // Innermost first.
  std::uint64_t hash = 0;

  // Returns the site of the innermost frame that is neither the tracer's nor the driver's, or else `caller`.
  std::uint64_t write(Encoder& out, std::uint64_t caller) const;
};

class NativeStacks {
 public:
  // Up to the first frame in the module that holds `outermost`. The result lasts until the next call.
  const NativeStack& here(const void* outermost);

 private:
  std::unordered_map<const void*, std::vector<NativeStack>> by_depth_;
  std::size_t size_ = 0;
};

}  // namespace hotwarp::trace
