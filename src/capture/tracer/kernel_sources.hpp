// Copies a recorded kernel's source files as they are now, so that `replay` can tell what has been edited since.
#pragma once

#include <string_view>

#include "store/recordings.hpp"

namespace hotwarp::capture {

// Fills in its unit and its sources. They are known only from a cubin with line information.
// For a kernel of Triton's, it also keeps the one of `triton_notes` that says how it was compiled.
void keep_sources(std::string_view cubin, const std::string& triton_notes, const store::Recording& recording,
                  store::RecordedKernel& kernel);

}  // namespace hotwarp::capture
