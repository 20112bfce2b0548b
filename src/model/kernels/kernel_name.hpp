// One kernel goes by many spellings. These give the ones that hotwarp shows and matches by.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pattern.hpp"
#include "model/basics.hpp"

namespace hotwarp::inline model {

// With its parameters, if any spelling has them.
std::string signature_of(const KernelLaunch& launch);

// Without return type or parameters; template arguments stay. From the mangled name if there is one, so that it
// does not depend on the tool.
std::string kernel_name(const KernelLaunch& launch);

// What stands between the commas of the last parentheses, as of "f<int>(float const*, pair<int, int>)".
std::vector<std::string> parameters_of(std::string_view signature);

// The function's own identifier: "gemm" for "lib::gemm<float, 4>".
std::string base_name(std::string_view name);

// The user's lambda or functor in a kernel that runs whatever it is given.
struct Callable {
  std::string name;   // "Solver::step::lambda<int>#2", or "Saxpy".
  std::string scope;  // The function that a lambda is written in, or the functor's class, without template arguments.
  bool is_lambda = false;
};
// Only `parameters` tell a functor in the user's own kernel from any other template argument.
std::optional<Callable> callable_of(std::string_view name, const std::vector<std::string>& parameters = {});
std::optional<Callable> callable_of(const KernelLaunch& launch);
// Of Kokkos, RAJA, Thrust or CUB. A sort, a scan or a reduction of the last two is an algorithm, and no such loop.
bool is_frameworks_loop(std::string_view name);

// A name that fits a table: a framework's loop gives way to the user's code in it, and long template arguments to the
// most telling one.
std::string short_name(std::string_view name);

// For --kernel: the pattern is in the name, or in what a lambda is shown as.
bool is_meant_by(const Pattern& pattern, std::string_view name);

// Equal for two tools' spellings of one kernel, which differ in namespaces, casts and spaces.
std::string match_key(std::string_view name);

}  // namespace hotwarp::inline model
