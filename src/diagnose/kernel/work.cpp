#include "diagnose/kernel/work.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/statistics.hpp"
#include "diagnose/kernel/traffic.hpp"
#include "model/kernels/dataflow.hpp"

namespace hotwarp::diagnose {
namespace {

void add_flows(const Counters& counters, const Traffic& traffic, Work& work) {
  for (const Instruction& one : counters.code().instructions) {
    Flow* flow = one.memory.loads(Space::kGlobal)    ? &work.loads
                 : one.memory.stores(Space::kGlobal) ? &work.stores
                 : one.memory.loads(Space::kShared)  ? &work.shared_loads
                 : one.memory.stores(Space::kShared) ? &work.shared_stores
                                                     : nullptr;
    if (flow == nullptr) continue;
    *flow = {flow->requests + one.executed,
             flow->threads + one.threads,
             flow->bytes + one.threads * static_cast<double>(one.memory.bytes),
             flow->sectors + one.sectors,
             flow->ideal_sectors + one.ideal_sectors,
             flow->wavefronts + one.wavefronts};
  }
  if (counters.has(metric::kMemoryType)) return;
  const auto from_totals = [&](std::string_view requests, std::string_view name) {
    const double sectors = counters.get(name).value_or(0);
    return Flow{.requests = counters.get(requests).value_or(0),
                .sectors = sectors,
                .ideal_sectors = sectors * share_needed(traffic.ideal_global, traffic.global)};
  };
  work.loads = from_totals(metric::kLoadRequests, metric::kLoadSectors);
  work.stores = from_totals(metric::kStoreRequests, metric::kStoreSectors);
}

// Compilers also load constants with HFMA2, which only the code shows.
double half_multiplies(const Counters& counters) {
  if (!counters.code().has_sass()) return counters.executed({"HFMA2"});
  double count = 0;
  for (const Instruction& one : counters.code().instructions) count += one.sass.opcode() == "HFMA2" ? one.executed : 0;
  return count;
}

void add_arithmetic(const Counters& counters, Work& work) {
  const double fused_halves = half_multiplies(counters);
  work.multiplies = counters.executed({"FFMA", "DFMA"}) + fused_halves;
  work.arithmetic = work.multiplies + counters.executed({"FADD", "FMUL", "FMNMX", "FSE", "MUFU", "DADD", "DMUL",
                                                         "DSETP", "HADD2", "HMUL2", "HMNMX2", "F2F"});
  for (const auto& [opcode, count] : counters.launch().opcodes)
    work.matrix_multiplies += is_tensor_opcode(opcode) ? count : 0;
  const double doubles = counters.executed({"DADD", "DMUL"}) + 2 * counters.executed({"DFMA"});
  const double singles = counters.executed({"FADD", "FMUL"}) + 2 * counters.executed({"FFMA"});
  const double halves = 2 * (counters.executed({"HMUL2"}) + 2 * fused_halves);  // HADD2 mostly converts.
  const double most = std::max({doubles, singles, halves});
  work.flops = most * counters.get(metric::kUnpredicatedLanes).value_or(kWarpLanes);
  work.type = most == singles ? MathType::kFp32 : most == doubles ? MathType::kFp64 : MathType::kHalf;
}

void add_data(const Counters& counters, const Traffic& traffic, Work& work) {
  Amount written;
  if (traffic.dram_reads) work.data_bytes = kSectorBytes * *traffic.dram_reads;
  if (traffic.dram && traffic.dram_reads) written = kSectorBytes * std::max(0.0, *traffic.dram - *traffic.dram_reads);
  // Textures and bulk copies pass the access pass by.
  work.has_footprint = counters.accesses() != nullptr && counters.accesses()->has_all_sectors &&
                       counters.executed({"TEX", "TLD", "SULD", "SUST", "UTMA", "UBLK"}) == 0;
  if (work.has_footprint) {
    work.data_bytes = written = 0;
    for (const ArrayUse& array : counters.accesses()->arrays)
      *work.data_bytes += array.read_bytes, *written += array.written_bytes;
    work.written_bytes = *written;
  }
  // Of a sector that is touched, only some bytes may be wanted.
  const auto wanted = [](double bytes, const Flow& flow) {
    return flow.sectors > 2 * flow.ideal_sectors ? std::min(bytes, flow.ideal_bytes()) : bytes;
  };
  if (work.data_bytes && written) {
    work.least_bytes = wanted(*work.data_bytes, work.loads) + wanted(*written, work.stores);
  } else if (traffic.dram) {
    work.least_bytes = kSectorBytes * *traffic.dram;
  }
}

// The outermost loop with most of the time. Its branches out and back say what its iterations depend on.
std::optional<UnevenLoop> find_uneven_loop(const KernelCode& code, const std::vector<int>& depths) {
  constexpr double kFewLanes = kWarpLanes / 3.0;
  const auto sum = [&](Loop stretch, auto count) {
    double total = 0;
    for (std::size_t i = stretch.first; i <= stretch.last; ++i) total += count(code.instructions[i]);
    return total;
  };
  const auto samples = [](const Instruction& one) { return one.samples; };
  const std::vector<Loop> loops = code.has_sass() ? code.loops() : std::vector<Loop>();
  const double all = loops.empty() ? 0 : sum({0, code.instructions.size() - 1}, samples);
  const auto loop = std::find_if(loops.rbegin(), loops.rend(), [&](Loop one) { return 2 * sum(one, samples) > all; });
  if (loop == loops.rend()) return std::nullopt;
  int depth = depths[loop->last];
  for (std::size_t i = loop->first; i < loop->last; ++i) {
    const Instruction& one = code.instructions[i];
    if (one.sass.jump_bytes(code.architecture) >= std::int64_t{code.instructions[loop->last].offset} - one.offset)
      depth = std::max(depth, depths[i]);
  }
  const double lanes = ratio(sum(*loop, [](auto& one) { return one.memory.reads ? one.threads : 0; }),
                             sum(*loop, [](auto& one) { return one.memory.reads ? one.executed : 0; }));
  if (depth == 0 || depth == kWalkDepth || lanes == 0 || lanes > kFewLanes) return std::nullopt;
  return UnevenLoop{&code.instructions[loop->last], lanes};
}

// A block's threads may also hand a result on through an array, with a barrier between the iterations.
bool hands_on_results(const Counters& counters, Loop loop) {
  std::set<const ArrayUse*> loaded, stored;
  bool has_barrier = false;
  for (std::size_t i = loop.first; i <= loop.last; ++i) {
    const Instruction& one = counters.code().instructions[i];
    has_barrier |= one.sass.opcode().starts_with("BAR");
    const AccessSite* site = one.memory.space == Space::kGlobal ? counters.site_of(one) : nullptr;
    if (site != nullptr && one.memory.reads != one.memory.writes)
      (one.memory.reads ? loaded : stored).insert(counters.accesses()->array_of(site->samples.front()));
  }
  return has_barrier && std::ranges::any_of(stored, [&](auto* one) { return one != nullptr && loaded.contains(one); });
}

bool is_mostly_recurrence(const Counters& counters) {
  const KernelCode& code = counters.code();
  if (!code.has_sass()) return false;
  std::vector<bool> is_within(code.instructions.size());
  for (const Loop loop : code.loops()) {
    if (!is_recurrence(code, loop) && !hands_on_results(counters, loop)) continue;
    for (std::size_t i = loop.first; i <= loop.last; ++i) is_within[i] = true;
  }
  double balance = 0;
  for (std::size_t i = 0; i < is_within.size(); ++i) balance += (is_within[i] ? 1 : -1) * code.instructions[i].sectors;
  return balance > 0;
}

// One that fits in L1 and is far smaller than the results is looked up, and no operand.
bool mostly_loads_tables(const Counters& counters, const Work& work) {
  constexpr double kSmallTable = 64 << 10, kMostly = 0.8;
  const auto is_table = [&](double bytes) { return bytes < kSmallTable && work.stores.bytes > 10 * bytes; };
  if (!work.has_footprint) return work.data_bytes && is_table(*work.data_bytes);
  double all = 0, from_tables = 0;
  for (const ArrayUse& array : counters.accesses()->arrays) {
    const double loaded = counters.accesses()->loaded_bytes(array);
    all += loaded, from_tables += is_table(array.read_bytes) ? loaded : 0;
  }
  return from_tables > kMostly * all;
}

bool is_stack_for_calls(const Counters& counters) {
  constexpr double kAccessesPerCall = 16;  // A few registers are saved and restored, and arguments passed by address.
  double calls = 0;
  for (const Instruction& one : counters.code().instructions)
    calls += one.sass.opcode() == "CALL.ABS" ? one.executed : 0;
  return counters.code().is_linked_without_lto && counters.executed({"LDL", "STL"}) < kAccessesPerCall * calls;
}

void add_dataflow(const KernelCode& code, Work& work) {
  work.depths = load_depths(code);
  const std::vector<int> chains = load_depths(code, Loads::kAll);
  for (std::size_t i = 0; i < work.depths.size(); ++i) {
    const Instruction& one = code.instructions[i];
    const double share = one.memory.loads(Space::kGlobal) ? ratio(one.executed, work.loads.requests) : 0;
    work.dependent_share += chains[i] > 0 ? share : 0;
    const int depth =
        work.depths[i] == 0 && chains[i] == kWalkDepth ? kWalkDepth : work.depths[i];  // A whole warp's walk.
    work.indexed_share += depth > 0 ? share : 0;
    work.walk_share += depth == kWalkDepth ? share : 0;
  }
  work.uneven_loop = find_uneven_loop(code, work.depths);
}

// Each lane takes values of its own from one large array, and at most shares the weights. In a product, the lanes share
// one of two operands.
bool looks_like_stencil(const Counters& counters, const Work& work) {
  constexpr double kFewestPoints = 4, kMostPoints = 1024, kMostly = 0.8, kBesideWeights = 0.45;
  if (work.reuse() < kFewestPoints || work.reuse() > kMostPoints || work.stores.bytes <= *work.data_bytes / 4 ||
      work.per_warp(work.loads.requests) < kFewestPoints || work.shuffles + work.barriers + work.matrix_multiplies > 0)
    return false;
  const AccessedLaunch* accesses = counters.accesses();
  if (!work.has_footprint) return work.loads.ideal_bytes() >= kMostly * work.loads.bytes;
  double distinct_bytes = 0;
  for (const ArrayUse& array : accesses->arrays) {
    const double loaded = accesses->loaded_bytes(array);
    if (array.read_bytes >= kMostly * *work.data_bytes && loaded >= kBesideWeights * work.loads.bytes) return true;
    distinct_bytes += loaded;
  }
  return distinct_bytes >= kMostly * work.loads.bytes;
}

bool looks_like_product(const Counters& counters, const Work& work) {
  constexpr double kPurity = 0.9;
  constexpr double kLoadsPerMultiply = 1.0 / 32;   // An 8 x 8 register tile needs one 16-byte load for 16.
  constexpr double kFlopsPerByte = 8;              // A product with a vector has a half, and a filter a few.
  constexpr double kInstructionsPerMultiply = 50;  // The plainest loop takes ten, with its addresses and bounds.
  if (work.matrix_multiplies > 0) return true;
  if (work.instructions > kInstructionsPerMultiply * work.multiplies) return false;
  const double other = counters.executed({"FADD", "FMUL", "MUFU", "FMNMX", "FSETP", "DADD", "DMUL"});
  return work.least_bytes && ratio(work.multiplies, work.multiplies + other) >= kPurity &&
         counters.executed({"LDS", "LDG"}) >= kLoadsPerMultiply * work.multiplies &&
         work.flops >= kFlopsPerByte * *work.least_bytes;
}

}  // namespace

double Flow::width() const { return ratio(bytes, threads); }

Work::Work(const Counters& counters)
    : warps(counters.warps()),
      instructions(counters.instructions().value_or(0)),
      barriers(counters.executed({"BAR"})),
      shuffles(counters.executed({"SHFL", "REDUX"})) {
  const Traffic traffic(counters);
  add_flows(counters, traffic, *this);
  add_arithmetic(counters, *this);
  add_data(counters, traffic, *this);
  add_dataflow(counters.code(), *this);
  has_recurrence = is_mostly_recurrence(counters);
  has_stack_of_calls = is_stack_for_calls(counters);
  loads_tables = mostly_loads_tables(counters, *this);
  is_stencil = !is_indexed() && looks_like_stencil(counters, *this);
  is_product = !is_stencil && !works_in_place() && (matrix_multiplies > 0 || !is_indexed()) &&
               looks_like_product(counters, *this);
  // However many levels a tree has, it loads two values for each thread. A tile is loaded by all after every barrier.
  constexpr double kFewestLevels = 3, kLoadsPerBarrier = 0.6, kNearlyAllLanes = 28;
  is_tree = per_warp(barriers) >= kFewestLevels && shared_loads.threads > 0 &&
            shared_loads.threads < kLoadsPerBarrier * kWarpLanes * barriers &&
            shared_loads.threads < kNearlyAllLanes * shared_loads.requests;
}

double Work::per_warp(double count) const { return ratio(count, warps); }
double Work::rewrites() const { return ratio(stores.bytes, written_bytes); }
// A lone lane takes a whole sector, but only its own bytes count.
double Work::reuse() const {
  return ratio(std::min(loads.ideal_bytes(), loads.bytes > 0 ? loads.bytes : HUGE_VAL), data_bytes.value_or(0));
}

}  // namespace hotwarp::diagnose
