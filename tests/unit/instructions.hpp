// A few instructions of Hopper, for writing loops by hand.
#pragma once

#include "model/kernels/kernel_code.hpp"

namespace hotwarp::instructions {

using Register = std::uint64_t;
constexpr Register kIn = 2, kOut = 4, kValue = 6, kSum = 7, kLast = 8;

inline Sass encoded(std::uint64_t opcode, Register result, Register a, Register b) {
  constexpr std::uint64_t kAlways = 7U << 12U;
  return {opcode | kAlways | result << 16U | a << 24U | b << 32U, Sass::kZero};
}
inline Instruction load(Register result, Register address) {
  return {.sass = encoded(0x981, result, address, 0),
          .memory = {Space::kGlobal, true, false, 4},
          .executed = 1,
          .sectors = 4};
}
inline Instruction store(Register address, Register value) {
  return {.sass = encoded(0x986, 0, address, value), .memory = {Space::kGlobal, false, true, 4}};
}
inline Instruction add(Register result, Register a, Register b) { return {encoded(0x221, result, a, b)}; }
inline Instruction copy(Register result, Register value) { return {encoded(0x202, result, 0, value)}; }
inline Instruction advance(Register address) { return {encoded(0x810, address, address, 4)}; }

// Each at its offset, with a branch back to the first.
inline KernelCode loop_of(std::vector<Instruction> body) {
  const std::uint64_t words_back = -4 * (body.size() + 1);
  body.push_back({{0xFFFFFFFC'00007947 | (words_back & 0xFFU) << 16U}});
  for (std::uint32_t i = 0; i < body.size(); ++i) body[i].offset = 16 * i;
  return {.architecture = 90, .instructions = body};
}

}  // namespace hotwarp::instructions
