#pragma once

#include <memory>

#include "import/text/parsing/table.hpp"
#include "import/text/paste.hpp"

namespace hotwarp::import {

// A reader for the rows under this header, if it is that of a CSV from Nsight Compute: a row for each metric (details,
// summaries), a row for each launch (raw, the GUI's summary) or a column for each launch (the GUI's raw page).
std::unique_ptr<TableReader> open_ncu_csv(const TableLayout& header, Paste& paste);

}  // namespace hotwarp::import
