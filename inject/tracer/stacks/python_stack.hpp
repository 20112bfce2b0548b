// A thread's Python frames, read in place and without the GIL, which may take milliseconds to get or deadlock against
// an allocator's lock. Nothing is written to the interpreter, and none of its references are counted.
#pragma once

#include <array>
#include <string>

#include "inject/tracer/encoder.hpp"
#include "inject/tracer/stacks/python_memory.hpp"

namespace hotwarp::trace {

// Returns why an interpreter that is there cannot be read, or nothing.
std::string find_python();

// An address in the interpreter's code, or null.
const void* python_interpreter();

// The calling thread's state in the interpreter, or null.
const char* python_thread();

class PythonStack {
 public:
  PythonStack(const char* thread, PythonMemory memory);

  bool empty() const { return size_ == 0; }
  std::uint64_t hash() const { return hash_; }
  // Returns the site of the innermost frame, or `caller` if there is none.
  std::uint64_t write(Encoder& out, std::uint64_t caller) const;

 private:
  struct Frame {
    const char* code;
    int offset;  // In its bytecode.
  };

  static constexpr std::size_t kMostFrames = 256;  // The innermost. A model nests some tens deep.
  PythonMemory memory_;
  std::array<Frame, kMostFrames> frames_;
  std::size_t size_ = 0;
  std::uint64_t hash_ = 0;
};

}  // namespace hotwarp::trace
