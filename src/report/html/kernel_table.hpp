// A table of kernels that sorts, filters and opens a row on its details. assets/kernel_table.js drives it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "report/document/document.hpp"

namespace hotwarp::report {

// What a row has beside its cells.
struct KernelExtras {
  std::string keywords;  // What else the filter searches.
  std::string details_html;
  std::string_view colour = {};  // Of the bar in a column of shares.
  std::string key_attributes = {};
};

// The first column holds the names. Rows are written until `most_bytes` are used. Row N is the target of "#ID-N".
std::string kernel_table_html(const std::string& id, const Table& table,
                              const std::function<KernelExtras(std::size_t)>& extras_at, std::size_t most_bytes);

}  // namespace hotwarp::report
