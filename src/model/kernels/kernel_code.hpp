// A kernel's instructions, with what one launch did at each.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/kernels/sass.hpp"

namespace hotwarp::inline model {

struct SourceLocation {
  std::string file;
  std::uint32_t line = 0;
  std::string text = {};
  std::string function = {};  // Of host code, which without debug information has nothing else.
};
// "pcg.cu:77", or the function if there is no file.
std::string source_phrase(const SourceLocation& source);

enum class Space : std::uint8_t { kNone, kGlobal, kShared, kLocal };
std::string_view to_string(Space space);

// What an instruction does to memory. An atomic reads and writes; a copy into shared memory counts as a global read.
struct MemoryAccess {
  Space space = Space::kNone;
  bool reads = false, writes = false;
  std::uint8_t bytes = 0;  // For each thread.

  bool loads(Space from) const { return space == from && reads && !writes; }
  bool stores(Space to) const { return space == to && writes && !reads; }
};

// Counts are of the whole launch. A report can hold millions of these, hence the floats.
struct Instruction {
  Sass sass = {};            // Zeros if the input has no code.
  std::uint32_t offset = 0;  // From the kernel's start.
  std::int32_t line = -1;    // Among the code's lines.
  MemoryAccess memory = {};
  float executed = 0, threads = 0;  // By warps, and by the threads whose predicate held.
  float sectors = 0, ideal_sectors = 0, cache_lines = 0;
  float wavefronts = 0, ideal_wavefronts = 0;
  float samples = 0, load_waits = 0;  // Warps found here, and those of them that waited for a load.
};

// Indices of instructions.
struct Loop {
  std::size_t first = 0, last = 0;

  bool contains(std::size_t index) const { return first <= index && index <= last; }
};

// The lines of each file, by its path. They may hold secrets.
using SourceTexts = std::map<std::string, std::vector<std::string>>;

struct KernelCode {
  int architecture = 0;  // 90 for sm_90; 0 without SASS.
  std::optional<bool> is_debug_build = {};
  std::vector<Instruction> instructions = {};  // In order.
  std::vector<SourceLocation> lines = {};
  bool is_linked_without_lto = false;  // From files that were compiled separately.
  std::shared_ptr<const SourceTexts> sources = {};

  bool has_sass() const { return architecture != 0; }
  const Instruction* at(std::uint32_t offset) const;
  std::optional<SourceLocation> location(const Instruction& instruction) const;

  // From the backward branches or, without SASS, from the stretches that a warp runs more than once. Shortest first.
  std::vector<Loop> loops() const;
  // The load whose result the instruction at this index waits for, if the SASS shows one.
  std::optional<std::size_t> awaited_load(std::size_t index, const std::vector<Loop>& loops) const;
};

}  // namespace hotwarp::inline model
