#include "diagnose/kernel/study/execution.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"

namespace hotwarp::diagnose {
namespace {

bool is_counted_opcode(std::string_view opcode) {
  // The Sanitizer API reports a local array's accesses, but not spills.
  return !starts_with_any(opcode, {"LDC", "LDL", "STL"}) && starts_with_any(opcode, {"LD", "ST", "ATOM", "BAR"});
}

void add_site(const AccessSite& site, Instruction& instruction) {
  const int bytes = site.memory.bytes;
  const auto total = [&](auto measure) { return static_cast<float>(site.requests * site.mean(measure)); };
  if (instruction.memory.space == Space::kNone) instruction.memory = site.memory;
  instruction.executed = static_cast<float>(site.requests);
  instruction.threads = total([](auto& one) { return one.lanes(); });
  if (site.memory.space == Space::kGlobal) {
    instruction.sectors = total([](auto& one) { return one.distinct(kSectorBytes); });
    instruction.ideal_sectors = total([&](auto& one) { return one.ideal_sectors(bytes); });
    instruction.cache_lines = total([](auto& one) { return one.distinct(kCacheLineBytes); });
  } else if (site.memory.space == Space::kShared) {
    instruction.wavefronts = total([&](auto& one) { return one.wavefronts(bytes); });
    instruction.ideal_wavefronts = total([&](auto& one) { return one.ideal_wavefronts(bytes); });
  }
}

// Where each stretch without a branch into or out of it starts, and the end.
std::set<std::size_t> block_starts(const KernelCode& code) {
  std::set<std::size_t> starts{0, code.instructions.size()};
  for (std::size_t i = 0; i < code.instructions.size(); ++i) {
    const Sass& sass = code.instructions[i].sass;
    const std::optional<std::int64_t> jump = sass.jump_bytes(code.architecture);
    if (jump || sass.opcode() == "EXIT" || sass.opcode() == "RET") starts.insert(i + 1);
    const std::int64_t target = static_cast<std::int64_t>(i + 1) + jump.value_or(0) / std::int64_t{Sass::kBytes};
    if (jump && target >= 0 && target < std::ssize(code.instructions)) starts.insert(target);
  }
  return starts;
}

class Inference {
 public:
  explicit Inference(const AccessedLaunch& accesses)
      : result_{accesses.code},
        all_(result_.code.instructions),
        loops_(accesses.code.loops()),
        starts_(block_starts(accesses.code)) {
    for (const AccessSite& site : accesses.sites) {
      if (site.offset / Sass::kBytes < all_.size()) add_site(site, all_[site.offset / Sass::kBytes]);
    }
    for (const Instruction& one : all_) counted_.push_back(one.executed);
    const auto& [grid, block] = *accesses.kernel.shape;
    warps_ = static_cast<float>(grid.volume() * std::ceil(block.volume() / kWarpLanes));
  }

  Execution finish() && {
    // Subroutines follow the last exit. Those without an access are the slow paths of divisions, and rarely run.
    std::size_t end_of_body = 0;
    for (std::size_t i = 0; i < all_.size(); ++i) end_of_body = all_[i].sass.opcode() == "EXIT" ? i + 1 : end_of_body;
    for (auto start = starts_.begin(); *start < all_.size(); ++start) {
      const Loop block{*start, *std::next(start) - 1};
      const bool is_rare =
          block.first >= end_of_body || has(block, [](std::string_view opcode) { return opcode == "CALL"; });
      const bool is_known = has(block, is_counted_opcode) || is_rare || most_in(block) > 0;
      const float count = is_known ? most_in(block) : count_around(block);
      for (std::size_t i = block.first; i <= block.last; ++i) {
        all_[i].executed = std::max(all_[i].executed, count);
        if (all_[i].memory.space == Space::kNone) all_[i].threads = kWarpLanes * count;
      }
    }
    return std::move(result_);
  }

 private:
  template <class Test>
  bool has(Loop stretch, Test test) const {
    return std::any_of(&all_[stretch.first], &all_[stretch.last] + 1,
                       [&](const Instruction& one) { return test(one.sass.opcode()); });
  }
  float most_in(Loop stretch) const { return *std::max_element(&counted_[stretch.first], &counted_[stretch.last] + 1); }

  // In its first or its last stretch, which every iteration runs.
  bool always_accesses(Loop loop) const {
    return has({loop.first, std::min(loop.last, *starts_.upper_bound(loop.first) - 1)}, is_counted_opcode) ||
           has({*std::prev(starts_.upper_bound(loop.last)), loop.last}, is_counted_opcode);
  }

  // That of its loop, going by the loop's own accesses and not those of the loops inside it.
  float count_around(Loop block) {
    std::optional<Loop> unseen;
    float count = warps_;
    for (const Loop loop : loops_) {
      if (!loop.contains(block.first)) continue;
      if (most_in(loop) == 0 && !always_accesses(loop)) {
        unseen = loop;
        continue;
      }
      count = 0;
      for (std::size_t i = loop.first; i <= loop.last; ++i) {
        const auto innermost = std::ranges::find_if(loops_, [&](Loop one) { return one.contains(i); });
        if (counted_[i] > count && innermost->first <= block.first && block.last <= innermost->last)
          count = counted_[i];
      }
      if (count > 0 || always_accesses(loop)) break;
      count = warps_;
    }
    const auto length = [](const std::optional<Loop>& loop) { return loop ? loop->last - loop->first : 0; };
    if (count > 0 && length(unseen) > length(result_.unseen_loop)) result_.unseen_loop = unseen;
    return count;
  }

  Execution result_;
  std::vector<Instruction>& all_;
  std::vector<Loop> loops_;
  std::set<std::size_t> starts_;
  std::vector<float> counted_;
  float warps_ = 0;
};

}  // namespace

Execution infer_execution(const AccessedLaunch& accesses) { return Inference(accesses).finish(); }

}  // namespace hotwarp::diagnose
