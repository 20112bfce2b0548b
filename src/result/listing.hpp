// A kernel's source and instructions, with what one launch did at each.
#pragma once

#include <string>
#include <vector>

#include "model/kernels/kernel_code.hpp"

namespace hotwarp::inline result {

struct Listing {
  struct Counts {
    double samples_pct = 0, executed = 0;                                         // The second by warps.
    double sectors = 0, ideal_sectors = 0, wavefronts = 0, ideal_wavefronts = 0;  // Of global and of shared memory.
  };
  struct Line : Counts {
    SourceLocation location = {};  // Its text keeps its indentation.
    std::string stall = {};        // The commonest reason there.
  };
  struct Operation : Counts {
    std::uint32_t offset = 0;
    std::string opcode = {};
    std::int32_t line = -1;  // In `lines`.
  };

  std::vector<Line> lines;  // File by file, the hottest first, and in each the lines that ran and those around them.
  std::vector<Operation> operations;
};

}  // namespace hotwarp::inline result
