// Chooses a reader by a file's content. Errors name the file.
#pragma once

#include <string>
#include <vector>

#include "import/formats.hpp"
#include "import/options.hpp"
#include "model/runs/profile.hpp"

namespace hotwarp::import {

// Every run that one file holds. Only pasted text and notebooks can hold more than one.
std::vector<Profile> load_runs(const std::string& path, const ImportOptions& options);

// The run that `options` chooses.
Profile load_file(const std::string& path, const ImportOptions& options);

// By its first bytes. A pipe cannot be looked into and then read, so it is kOther.
FileKind file_kind(const std::string& path);

}  // namespace hotwarp::import
