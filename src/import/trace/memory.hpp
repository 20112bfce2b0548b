// The history of PyTorch's allocator, from the text that inject/switches/hotwarp_memory.py describes.
#pragma once

#include <string>
#include <string_view>

#include "import/trace/sites.hpp"

namespace hotwarp::import {

class TraceMemory {
 public:
  void add(std::string_view part) { text_ += part; }
  void add_peak(std::string_view text) { peak_ = text; }

  // The last history counts.
  void finish(const TraceSites& sites, Timeline& timeline) const;

 private:
  std::string text_, peak_;
};

}  // namespace hotwarp::import
