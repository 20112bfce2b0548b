#include "model/kernels/dataflow.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <map>
#include <span>

namespace hotwarp::inline model {
namespace {

unsigned registers_written(const Instruction& one) {
  const Sass::Operands operands = one.sass.operands();
  const unsigned count = std::max(operands.written_count, one.memory.reads ? one.memory.bytes / 4U : 0U);
  return std::min(count, Sass::kTrue - operands.written);  // A damaged file may give any width.
}

// The depth of the value in each register and each predicate.
class Depths {
 public:
  explicit Depths(Loads counted) : counted_(counted) {}

  int of_inputs(const Instruction& one) const {
    if (one.memory.space != Space::kNone) return values_[one.sass.address_register()];
    int depth = 0;
    for (const unsigned read : one.sass.operands().reads) depth = std::max(depth, values_[read]);
    return depth;
  }

  void run(const Instruction& one) {
    const Sass::Operands operands = one.sass.operands();
    int depth = of_inputs(one);
    if (one.memory.reads && (counted_ == Loads::kAll || differs_by_lane(one))) depth = std::min(depth + 1, kWalkDepth);
    if (operands.written == Sass::kZero || operands.written == Sass::kTrue) return;
    std::fill_n(&values_[operands.written], registers_written(one), depth);
    values_[Sass::kZero] = 0;
  }

 private:
  // What is spilled lies at a fixed distance from the stack pointer, and shared memory mostly holds tiles.
  static bool differs_by_lane(const Instruction& load) {
    constexpr unsigned kStackPointer = 1;
    if (load.memory.space == Space::kLocal) return load.sass.address_register() != kStackPointer;
    return load.memory.space == Space::kGlobal && load.sectors > 1.1 * load.executed;
  }

  Loads counted_;
  std::array<int, Sass::kTrue + 1> values_{};
};

}  // namespace

// It runs through the code in order, and round each loop often enough for a chain to show.
std::vector<int> load_depths(const KernelCode& code, Loads counted) {
  std::vector<int> found(code.instructions.size());
  if (!code.has_sass()) return found;
  // By the loop's last instruction, with its first.
  std::map<std::size_t, std::pair<std::size_t, int>> iterations_left;
  for (const Loop loop : code.loops()) iterations_left[loop.last] = {loop.first, kWalkDepth};
  Depths depths(counted);
  for (std::size_t at = 0; at < found.size();) {
    const Instruction& one = code.instructions[at];
    found[at] = std::max(found[at], depths.of_inputs(one));
    depths.run(one);
    const auto loop = iterations_left.find(at);
    at = loop != iterations_left.end() && loop->second.second-- > 0 ? loop->second.first : at + 1;
  }
  return found;
}

bool is_recurrence(const KernelCode& code, Loop loop) {
  constexpr int kLongestWindow = 16;
  std::bitset<Sass::kTrue + 1> from_first_iteration, written;
  for (int iteration = 0; iteration <= kLongestWindow && (iteration == 0 || from_first_iteration.any()); ++iteration) {
    for (const Instruction& one : std::span(code.instructions).subspan(loop.first, loop.last + 1 - loop.first)) {
      const Sass::Operands operands = one.sass.operands();
      const bool is_old =
          std::ranges::any_of(operands.reads, [&](unsigned read) { return from_first_iteration[read]; });
      if (iteration == kLongestWindow && is_old && one.memory.stores(Space::kGlobal) &&
          written[one.sass.address_register()])
        return true;
      if (operands.written == Sass::kZero || operands.written == Sass::kTrue) continue;
      for (unsigned i = 0; i < registers_written(one); ++i) {
        from_first_iteration[operands.written + i] = one.memory.reads ? iteration == 0 : is_old;
        written[operands.written + i] = true;
      }
      from_first_iteration[Sass::kZero] = false;
    }
  }
  return false;
}

}  // namespace hotwarp::inline model
