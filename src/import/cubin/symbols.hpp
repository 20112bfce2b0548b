// What a cubin defines and what it refers to.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hotwarp::import::cubin {

struct Variable {
  std::string symbol;
  std::uint64_t bytes = 0;
  bool is_defined = false, is_constant = false;
  std::string initial_value = {};  // Empty if it is all zeros.
};

std::vector<Variable> read_variables(std::string_view cubin);

// The function, and then all that it calls which were compiled apart from it. Callers come first.
std::vector<std::string> functions_reached(std::string_view cubin, const std::string& symbol);

}  // namespace hotwarp::import::cubin
