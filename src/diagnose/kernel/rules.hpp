// One rule for each cause in a kernel. A rule speaks up if its flaw is real; the model then says what it costs.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/kernel/model.hpp"
#include "diagnose/kernel/traffic.hpp"
#include "diagnose/rule_list.hpp"

namespace hotwarp::diagnose {

struct Proposal {
  Advice advice;
  FixEffect effect;
  bool may_not_pay = false;  // The fix can cost as much elsewhere as it gains.
  Effort effort = Effort::kEdit;
};

struct KernelRule {
  Cause cause;
  int precedence;
  std::optional<Proposal> (*check)(const Counters& counters, const KernelModel& model);
  // It needs one counter of each list. Without them it is not run, and its cause is reported as unchecked.
  std::vector<std::vector<Counter>> needs;
  // These sharpen its price or its words. Where one is missing, it promises less.
  std::vector<Counter> reads = {};
  // It goes by symptoms that most flaws share, so it speaks only if nothing else explains the time.
  bool is_last_resort = false;
  bool silences_others = false;  // What they would see is a result of its cause.
};

// Fills in the study's units, its flaws and what could not be checked.
void diagnose_launch(const Counters& counters, CounterStudy& study);

// The line with the largest positive score.
std::optional<SourceLocation> worst_line(const Counters& counters,
                                         const std::function<double(const SourceLine&)>& score);
// The same for an instruction; null if none has a positive score.
const Instruction* worst_instruction(const Counters& counters, const std::function<double(const Instruction&)>& score);
std::optional<SourceLocation> line_of(const Counters& counters, const Instruction* instruction);
// "`grid`", if the instruction's line loads from just that array, or stores to just that.
std::optional<std::string> array_at(const Counters& counters, const Instruction* instruction);
// "in `grid`, " before what is seen at that instruction, or nothing.
std::string in_array_at(const Counters& counters, const Instruction* instruction);
// ncu leaves out the instructions at which a counter is zero.
inline double on_line(const SourceLine& line, std::string_view name) { return line.metrics.get(name).value_or(0); }

// For a kernel with an uneven loop, whose threads each go through a list of their own.
Advice share_long_lists(const Counters& counters, const UnevenLoop& loop);

// Needs the sectors of both local and global memory.
FixEffect without_local_memory(const Counters& counters, const Traffic& traffic);

// "L1 and shared memory at 97% of peak, DRAM at 21%"
std::string busiest_units(const KernelModel& model);

}  // namespace hotwarp::diagnose
