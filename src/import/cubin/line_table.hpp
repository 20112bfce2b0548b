#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/string_pool.hpp"

namespace hotwarp::import::cubin {

// Which source line each instruction of a cubin came from.
struct LineTable {
  struct Row {
    std::uint64_t offset;  // From the start of the function. A row holds until the next one.
    std::uint32_t file;
    std::uint32_t line;  // 0 past the function's end.
  };

  StringPool files;                                                // As normal_path gives them.
  std::map<std::string, std::vector<Row>, std::less<>> functions;  // By symbol; rows in order of offset.

  static const Row* row_at(const std::vector<Row>& rows, std::uint64_t offset);
};

// Empty if the cubin was built without -lineinfo, or cannot be read.
LineTable read_line_table(std::string_view cubin);

}  // namespace hotwarp::import::cubin
