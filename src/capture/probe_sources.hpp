#pragma once

#include <string>

namespace hotwarp::capture {

// The files of inject/accesses, which the binary carries.
void write_probe_sources(const std::string& folder);

}  // namespace hotwarp::capture
