// `hotwarp try`: a profile of the program as it is, and then rounds of runs of it and of its variants.
#pragma once

#include <optional>

#include "capture/timeline/session.hpp"
#include "experiment/try/variant.hpp"

namespace hotwarp::experiment {

// Throws Error if the runs or the builds would need to write to the user's files, and they have not allowed that.
void check_files_are_safe(const TryOptions& options, bool in_place);

// Leaves the profile and trials.json in the session's folder. Returns a failure that still leaves a report worth
// reading.
std::optional<Error> try_variants(capture::Session& session, const TryOptions& options);

}  // namespace hotwarp::experiment
