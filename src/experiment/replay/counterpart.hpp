// Holds newly compiled code against the recorded: which of its kernels and variables are the same ones, and whether
// they have changed.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "store/recordings.hpp"

namespace hotwarp::experiment {

// The kernel's symbol there, or empty. With `takes_any`, a cubin's only kernel needs no name.
std::string find_counterpart(std::string_view cubin, const store::RecordedKernel& kernel, bool takes_any);

// From recorded symbols to new ones, where they differ. `file` was compiled in the place of `unit`.
std::map<std::string, std::string> renamed_variables(std::string_view cubin, const std::string& file,
                                                     std::string_view recorded, const std::string& unit);

// The kernel and what it calls have the recorded instructions, but for where a linker has put their constants.
bool is_rebuilt(std::string_view cubin, std::string_view recorded, const store::RecordedKernel& kernel);
// There is no doubt that the kernel does what it did.
bool is_as_recorded(std::string_view cubin, std::string_view recorded, const store::RecordedKernel& kernel);
bool has_other_data(std::string_view cubin, std::string_view recorded);

}  // namespace hotwarp::experiment
