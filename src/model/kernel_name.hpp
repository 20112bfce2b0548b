// One kernel goes by many spellings. These give the ones that hotwarp shows and matches by.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/basics.hpp"

namespace hotwarp::inline model {

// Without return type or parameters; template arguments stay. From the mangled name if there is one, so that it
// does not depend on the tool.
std::string kernel_name(const KernelLaunch& launch);

// What stands between the commas of the last parentheses, as of "f<int>(float const*, pair<int, int>)".
std::vector<std::string> parameters_of(std::string_view signature);

// The function's own identifier: "gemm" for "lib::gemm<float, 4>".
std::string base_name(std::string_view name);

// A name that fits a table: long template arguments give way to the most telling one.
std::string short_name(std::string_view name);

// Equal for two tools' spellings of one kernel, which differ in namespaces, casts and spaces.
std::string match_key(std::string_view name);

}  // namespace hotwarp::inline model
