// The stack of the calling thread, as a site: Python's frames, then the backward node if one is running, then the
// native frames inside the innermost Python one. Not thread-safe.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "inject/tracer/encoder.hpp"
#include "inject/tracer/stacks/native_stack.hpp"
#include "inject/tracer/stacks/python_stack.hpp"

namespace hotwarp::trace {

class CallSites {
 public:
  // Finds the interpreter and PyTorch, with no lock held. Returns what detail will be missing, or nothing.
  static std::string prepare();

  // The site's number plus one, or 0 if there is no frame.
  std::uint64_t here(Encoder& out);
  std::uint64_t of_sample(Encoder& out, const PythonStack& python, const NativeStack& native);

 private:
  struct Known {
    std::uint64_t line, whole;  // The site of the innermost Python frame, and of all.
  };
  struct ForwardLine {
    std::uint64_t node = ~std::uint64_t{0}, site = 0;
  };

  void make_room();
  void note_forward_line(std::uint64_t site);
  std::uint64_t forward_line_of(std::uint64_t node);

  NativeStacks native_;
  std::unordered_map<std::uint64_t, Known> known_;  // By a hash of the stack.
  std::vector<ForwardLine> forward_lines_;          // A ring, by the node's number.
  std::uint64_t last_backward_line_ = 0;
};

}  // namespace hotwarp::trace
