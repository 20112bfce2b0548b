// Turns one process's operators and Python functions into the sites of its calls. They are matched by time, since
// the ids that link them are wrong in some versions.
#pragma once

#include <deque>
#include <vector>

#include "import/pytorch/event.hpp"
#include "model/runs/timeline.hpp"

namespace hotwarp::import {

class PytorchStacks {
 public:
  // An operator, a Python function, an annotation or an allocation.
  void add(const TraceEvent& event, Interval when, std::uint16_t thread);
  void finish(Timeline& timeline) &&;

 private:
  struct Span : Interval {
    Index frame;
    std::uint32_t node_number_plus_one;
    std::uint16_t thread;
  };
  struct MemoryEvent {
    Nanos time;
    std::int64_t device, address, bytes, in_use;
    std::uint16_t thread;
  };
  class Walk;

  void add_memory(const std::vector<Index>& sites, Timeline& timeline) const;

  CallSites sites_;
  StringPool texts_;
  std::vector<Index> frame_of_text_;
  std::deque<Span> spans_;
  std::vector<MemoryEvent> allocations_;
  bool has_python_ = false;
};

}  // namespace hotwarp::import
