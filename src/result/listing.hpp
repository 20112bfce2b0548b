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
    std::string text = {};   // Its opcode, or all of it once it is disassembled.
    std::int32_t line = -1;  // In `lines`.
  };

  std::vector<Line> lines;  // File by file, the hottest first, and in each the lines that ran and those around them.
  std::vector<Operation> operations;
  int architecture = 0;
  std::vector<Sass> code;  // From the kernel's start, as far as it has no gap.

  static constexpr std::size_t kShownKernels = 6;  // The hottest, on a page.
};

}  // namespace hotwarp::inline result
