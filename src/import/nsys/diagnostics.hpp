#pragma once

#include <vector>

#include "import/nsys/database.hpp"
#include "model/notice.hpp"
#include "model/runs/timeline.hpp"

namespace hotwarp::import::nsys {

// What nsys's own messages say was lost of these timelines. Most of its messages are routine, and give no notice.
Notices read_diagnostics(const Database& database, const std::vector<Timeline>& timelines);

}  // namespace hotwarp::import::nsys
