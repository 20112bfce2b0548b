// An array in global memory that a block reads and writes many times over, and that would fit on the chip.
#include <cmath>

#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

std::optional<Proposal> check_working_array(const Counters& counters, const KernelModel& model) {
  constexpr double kSharedWait = 0.1;  // Shared memory answers in about 30 cycles, and L2 in about 300.
  const Work& work = model.work();
  if (!work.works_in_place() || counters.executed({"ATOM", "RED"}) > work.stores.requests / 10) return std::nullopt;
  const double blocks = counters.blocks().value_or(1), bytes = work.written_bytes / blocks;
  const double fitting = std::floor(ratio(counters.gpu().shared_bytes_per_sm, bytes + 1024));
  if (fitting < 1) return std::nullopt;

  // Fewer blocks then run at once, and hide less of each other's waiting.
  const double running = ratio(blocks, counters.sm_count().value_or(0) * std::max(1.0, counters.at(metric::kWaves)));
  const double crowding = std::max(1.0, running / fitting);
  double rewritten_loads = 0, all_loads = 0;  // The arrays that it only reads stay where they are.
  for (const ArrayUse& array : counters.accesses()->arrays) {
    all_loads += counters.accesses()->loaded_bytes(array);
    rewritten_loads += array.written_bytes > 0 ? counters.accesses()->loaded_bytes(array) : 0;
  }
  const double on_memory = ratio(rewritten_loads, all_loads) *
                           counters.own_stall_share({"long_scoreboard", "lg_throttle", "membar", "drain"});
  const double traffic = 1 / work.rewrites();
  FixEffect effect;
  effect.keep(Unit::kL2, traffic)
      .keep(Unit::kDram, traffic)
      .keep_latency(crowding * (1 - on_memory * (1 - kSharedWait)));
  effect.keep(Unit::kL1, 0.5);  // A store is no longer written through.
  const Instruction* store = worst_instruction(
      counters, [](const Instruction& one) { return one.memory.stores(Space::kGlobal) ? one.sectors : 0; });
  const std::string array = array_at(counters, store).value_or("an array");
  return Proposal{
      {.fix = {"work_in_shared", {{"bytes", bytes}}},
       .title = "works in place in global memory",
       .summary = strf("each block writes its {} of {} {} times over; {}", format_bytes(bytes), array,
                       format_number(work.rewrites()), busiest_units(model)),
       .evidence = counters.cite({metric::kStoreSectors, metric::kLoadSectors, metric::kL2, metric::kDram}),
       .action = strf("Copy the block's part into {}shared memory, work on it there{}, and write it back once.",
                      bytes > 48 * 1024 ? "dynamic " : "",
                      counters.executed({"MEMBAR"}) > 0 ? " with barriers but no fences" : ""),
       .why = "Every store goes through to L2, and every load after it waits for the way back.",
       .risks = "No other block may use that part meanwhile. Over 48 KiB a block needs `cudaFuncSetAttribute`.",
       .expect = "Global loads and stores fall to one for each value.",
       .source = line_of(counters, store)},
      effect};
}

const Listed<KernelRule> kWorkingArrayRule({.cause = Cause("working_array"),
                                            .precedence = 45,
                                            .check = check_working_array,
                                            .needs = {{metric::kMemoryType}, {metric::kWaves}},
                                            .reads = {metric::kStalls, metric::kOpcodes}});

}  // namespace
}  // namespace hotwarp::diagnose
