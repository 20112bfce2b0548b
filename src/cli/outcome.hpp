// How the command ended: as a message for a person, and as hotwarp.outcome/1 for a program that set
// HOTWARP_OUTCOME_FILE. schemas/outcome-1.schema.json describes that file.
#pragma once

#include <string>

#include "base/error.hpp"

namespace hotwarp::cli {

// Takes the variable out of the environment, so that no program that we run writes to our file.
void claim_outcome_file();

void add_markdown_to_outcome(const std::string& markdown);

// Each returns the status to exit with.
ExitStatus end_with(ExitStatus status);
ExitStatus end_with(const Error& error);

}  // namespace hotwarp::cli
