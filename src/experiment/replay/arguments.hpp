// Divides a recorded launch's memory into buffers, at the addresses that its arguments hold.
#pragma once

#include "compare/results/buffers.hpp"

namespace hotwarp::experiment {

// The types are from the kernel's symbol, and the names from its definition if `source` holds that.
std::vector<compare::Buffer> find_buffers(const recording::Launch& launch, std::string_view source);

// "past the end of `y`", for an address outside all of them.
std::string place_of_stray(std::uint64_t address, const recording::Launch& launch,
                           const std::vector<compare::Buffer>& buffers);

}  // namespace hotwarp::experiment
