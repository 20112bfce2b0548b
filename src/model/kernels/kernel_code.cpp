#include "model/kernels/kernel_code.hpp"

#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::inline model {
namespace {

std::vector<Loop> loops_by_branches(const KernelCode& code) {
  std::vector<Loop> loops;
  std::size_t last_exit = 0;
  for (std::size_t i = 0; i < code.instructions.size(); ++i) {
    const Instruction& branch = code.instructions[i];
    const std::string_view opcode = branch.sass.opcode();
    constexpr unsigned kAlways = 7;
    if ((opcode == "EXIT" || opcode == "RET") && (branch.sass.low >> 12U & 15U) == kAlways) last_exit = i;
    const std::int64_t jump = branch.sass.jump_bytes(code.architecture).value_or(0) + Sass::kBytes;
    const Instruction* target = jump < 0 && -jump <= branch.offset ? code.at(branch.offset + jump) : nullptr;
    if (target == nullptr) continue;
    // Rare paths lie after the exit, and branch back without looping.
    const auto first = static_cast<std::size_t>(target - code.instructions.data());
    if (first > last_exit || last_exit == 0) loops.push_back({first, i});
  }
  return loops;
}

std::vector<Loop> loops_by_counts(const std::vector<Instruction>& instructions) {
  std::vector<Loop> loops;
  for (std::size_t i = 1; i < instructions.size(); ++i) {
    if (instructions[i].executed <= instructions.front().executed) continue;
    if (loops.empty() || loops.back().last != i - 1) loops.push_back({i, i});
    loops.back().last = i;
  }
  return loops;
}

}  // namespace

std::string source_phrase(const SourceLocation& source) {
  if (source.file.empty()) return source.function;
  return strf("{}:{}", source.file.substr(source.file.find_last_of("/\\") + 1), source.line);
}

std::string_view to_string(Space space) {
  return std::array{"none", "global", "shared", "local"}.at(static_cast<std::size_t>(space));
}

const Instruction* KernelCode::at(std::uint32_t offset) const {
  const auto found = std::ranges::lower_bound(instructions, offset, {}, &Instruction::offset);
  return found != instructions.end() && found->offset == offset ? &*found : nullptr;
}

std::optional<SourceLocation> KernelCode::location(const Instruction& instruction) const {
  return instruction.line < 0 ? std::nullopt : std::optional(lines[static_cast<std::size_t>(instruction.line)]);
}

std::vector<Loop> KernelCode::loops() const {
  std::vector<Loop> loops = has_sass() ? loops_by_branches(*this) : loops_by_counts(instructions);
  std::ranges::stable_sort(loops, {}, [](Loop loop) { return loop.last - loop.first; });
  return loops;
}

// It searches backwards: to the top of its loop, then from the loop's end for a load of the iteration before, and last
// through the code before the loop.
std::optional<std::size_t> KernelCode::awaited_load(std::size_t index, const std::vector<Loop>& loops) const {
  const unsigned awaited = instructions[index].sass.scoreboards_awaited();
  const auto around = std::ranges::find_if(loops, [&](Loop loop) { return loop.contains(index); });
  const Loop loop = around == loops.end() ? Loop{index, index} : *around;
  for (const auto& [top, end] : {std::pair{loop.first, index}, {index + 1, loop.last + 1}, {0, loop.first}}) {
    for (std::size_t i = end; awaited != 0 && i-- > top;) {
      const Sass& sass = instructions[i].sass;
      if ((sass.scoreboard_set() & awaited) == 0) continue;
      if (sass.opcode() == "LD" || starts_with_any(sass.opcode(), {"LDG", "LDL", "ATOMG", "TEX", "TLD", "SULD"}))
        return i;
    }
  }
  return std::nullopt;
}

}  // namespace hotwarp::inline model
