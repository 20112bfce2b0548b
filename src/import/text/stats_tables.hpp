// The tables of `nsys stats` and nvprof. A table is known by its columns and rows, since a CSV has no title.
#pragma once

#include <memory>
#include <string>

#include "import/text/parsing/table.hpp"
#include "import/text/paste.hpp"

namespace hotwarp::import {

// What the lines before a table said about it.
struct TableTitle {
  std::string text;             // In lower case: "cuda_api_sum", "cuda kernel statistics (nanoseconds)"
  bool continues = false;       // nvprof goes on with another device, or its API calls.
  bool is_under_range = false;  // nvprof repeats the work of each NVTX range.
};

// Each gives a reader for the rows under this header, if it is that of a table that it knows.
std::unique_ptr<TableReader> open_summary_table(const TableLayout& header, const TableTitle& title, Paste& paste);
std::unique_ptr<TableReader> open_trace_table(const TableLayout& header, Paste& paste);

}  // namespace hotwarp::import
