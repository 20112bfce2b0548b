#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotwarp::experiment {

// The words of a command that was given as one string, with quotes and backslashes read as a shell does.
// One that needs a real shell, for a pipe or a variable, becomes `sh -c COMMAND`.
std::vector<std::string> split_command(std::string_view text);
// Only quotes and backslashes are read.
std::vector<std::string> split_words(std::string_view text);

}  // namespace hotwarp::experiment
