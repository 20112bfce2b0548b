// The whole text of machine instructions, which only NVIDIA's nvdisasm knows.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "model/kernels/sass.hpp"

namespace hotwarp::nvidia {

// "@P0 LDG.E R10, desc[UR4][R4.64]", by its offset in `code`. `architecture` is 90 for sm_90. Empty if there is no
// nvdisasm, or if it does not know that architecture.
std::map<std::uint32_t, std::string> disassemble(int architecture, std::span<const Sass> code);

}  // namespace hotwarp::nvidia
