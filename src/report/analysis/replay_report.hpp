#pragma once

#include "report/document/document.hpp"
#include "result/replay.hpp"

namespace hotwarp::report {

// A brief one has no tables.
Document replay_document(const Replay& replay, bool is_brief);

}  // namespace hotwarp::report
