// Machine instructions from Volta on, as far as the diagnosis reads them. NVIDIA does not document the encoding; the
// fields were found by setting compiled code of sm_75 to sm_120 beside its disassembly.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hotwarp::inline model {

struct Sass {
  static constexpr std::uint32_t kBytes = 16;

  std::uint64_t low = 0, high = 0;

  bool operator==(const Sass&) const = default;
  // "LDG", with only those modifiers that tell another kind of work: "MUFU.RSQ". Empty if it is not known.
  std::string_view opcode() const;
  // Of a branch: from the next instruction to its target. `architecture` is 90 for sm_90.
  std::optional<std::int64_t> jump_bytes(int architecture) const;
  // A load of a constant whose address comes from a register, as a table's does and a kernel argument's does not.
  bool indexes_constants() const { return opcode() == "LDC" && address_register() != kZero; }
  // With 0 for the place of a `__constant__` variable, or of a variable's address, which the linker chooses.
  Sass without_user_offset() const;

  // Registers are numbered up to kZero, and predicates from there to kTrue. Those two hold constants.
  static constexpr unsigned kZero = 255, kTrue = kZero + 8;
  struct Operands {
    std::array<unsigned, 5> reads = {kZero, kZero, kZero, kZero, kZero};  // Of a pair, only the lower half.
    unsigned written = kZero, written_count = 1;
  };
  // Of arithmetic, comparisons, conversions, shuffles, loads and branches, and the value of a store. Uniform registers
  // are left out.
  Operands operands() const;
  unsigned address_register() const { return low >> 24U & 0xFFU; }

  // A result that takes a varying time is announced on one of six scoreboards. These are masks of them.
  unsigned scoreboard_set() const;
  unsigned scoreboards_awaited() const { return high >> 52U & 0x3FU; }
};

}  // namespace hotwarp::inline model
