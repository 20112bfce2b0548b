// Values that are loaded for each use, from global or from shared memory.
#include "diagnose/calibration.hpp"
#include "diagnose/kernel/rules.hpp"
#include "diagnose/kernel/traffic.hpp"

namespace hotwarp::diagnose {
namespace {

const Instruction* busiest_load(const Counters& counters, Space space) {
  return worst_instruction(counters,
                           [&](auto& one) { return one.memory.loads(space) ? one.sectors + one.wavefronts : 0; });
}

Advice about_reuse(const Counters& counters, Space space) {
  return {
      .evidence = counters.cite({metric::kLoadRequests, metric::kLoadSectors, metric::kWavefronts, metric::kL2Reads,
                                 metric::kDramReadBytes, metric::kL1}),
      .why =
          "Even a load that hits the cache takes an instruction and an L1 cycle. A value in a register takes neither.",
      .risks = "Tiles need barriers, and a missing one is a race; they cost registers, and sums may change order.",
      .expect = "Several times fewer loads.",
      .source = line_of(counters, busiest_load(counters, space))};
}

// A 4 by 4 tile of results takes half a value for each multiply-add. A tensor core's 64 by 32 tile takes 200 bytes.
std::optional<Proposal> untiled_product(const Counters& counters, const KernelModel& model) {
  constexpr double kValuesPerMultiply = 0.75, kGlobalValuesPerMultiply = 0.2, kGlobalBytesPerMma = 256;
  const Work& work = model.work();
  const bool has_tensors = work.matrix_multiplies > 0;
  const auto values = [&](const Flow& flow) {
    return ratio(flow.bytes / std::min(work.type == MathType::kFp64 ? 8.0 : 4.0, std::max(flow.width(), 1.0)),
                 kWarpLanes * work.multiplies);
  };
  const bool is_global = has_tensors ? work.loads.bytes > kGlobalBytesPerMma * work.matrix_multiplies
                                     : values(work.loads) > kGlobalValuesPerMultiply;
  const double reached = has_tensors ? model.tensor_share() : model.arithmetic_share();
  if (reached == 0 || (!is_global && (has_tensors || values(work.shared_loads) < kValuesPerMultiply)))
    return std::nullopt;

  Advice advice = about_reuse(counters, is_global ? Space::kGlobal : Space::kShared);
  advice.fix = {has_tensors ? "tile_fragments" : is_global ? "tile_product" : "tile_in_registers"};
  advice.title =
      is_global ? "looks like a matrix product without tiles" : "loads both operands from its tile for each multiply";
  advice.summary = strf(
      "{}, and it reaches {} of the peak arithmetic; {}",
      is_global ? strf("each value is loaded {} times", format_number(work.reuse()))
                : strf("it loads {} shared values for each multiply-add", format_number(values(work.shared_loads))),
      format_percent(100 * reached), busiest_units(model));
  advice.action =
      has_tensors ? "Let a block of eight warps make a 128 by 128 tile of the result from operands in shared memory, "
                    "each warp reusing its fragments for 32 by 64."
      : is_global ? "Stage tiles of both operands in shared memory, and let each thread sum a 4 by 4 or larger "
                    "patch of the result in registers."
                  : "Let each thread sum a 4 by 4 or larger patch of the result, so that a value from the tile "
                    "serves four multiplies.";
  return Proposal{
      advice,
      FixEffect::rewritten(reached / (has_tensors ? calibration::kTiledTensorPeakShare : calibration::kTiledPeakShare)),
      false, Effort::kRewrite};
}

// A texture fetch holds L1 four times as long as a load from shared memory.
std::optional<Proposal> refetched_texture(const Counters& counters, const KernelModel& model, double fetches) {
  constexpr double kLeftInShared = 0.25;
  if (model.load(Unit::kL1) < model.load(Unit::kIssue)) return std::nullopt;  // Then they are not what holds it up.
  Advice advice = about_reuse(counters, Space::kGlobal);
  advice.fix = {"tile_texture"};
  advice.basis = Basis::kHypothesis;
  advice.title = "fetches the same texels again and again";
  advice.summary =
      strf("a thread makes {} fetches, and few reach DRAM; {}", format_number(fetches), busiest_units(model));
  advice.action = "If it does not need the texture's filtering, stage each block's window in shared memory.";
  FixEffect effect;
  effect.keep(Unit::kL1, kLeftInShared)
      .keep_latency(1 - (1 - kLeftInShared) * counters.stall_share({"tex_throttle", "long_scoreboard"}));
  return Proposal{advice, effect, true, Effort::kRewrite};
}

std::optional<Proposal> check_missing_reuse(const Counters& counters, const KernelModel& model) {
  constexpr double kRereads = 3;       // A second pass, or the halo of a tile, accounts for up to twice.
  constexpr double kLoadsPerWarp = 5;  // With fewer, a warm cache explains the ratio better than reuse does.
  constexpr double kResultsPerThread = 4, kInstructionsPerLoad = 4;  // With its address and its bounds.
  constexpr double kStreams = 0.4;  // Of DRAM's peak. What such a kernel loads again is its weights, or a row in L1.
  const Work& work = model.work();
  if (work.is_product && (work.matrix_multiplies > 0 || model.arithmetic_share() > 0))
    return untiled_product(counters, model);
  constexpr double kManyFetches = 16, kCached = 0.1;
  const double fetches = work.per_warp(counters.executed({"TEX", "TLD"}));
  if (fetches >= kManyFetches && model.traffic_share() <= kCached) return refetched_texture(counters, model, fetches);
  if (work.is_indexed() || work.works_in_place() || work.loads_tables) return std::nullopt;
  const Traffic traffic(counters);
  if (work.reuse() < kRereads || work.per_warp(work.loads.requests) < kLoadsPerWarp ||
      work.shared_loads.requests > work.loads.requests || (model.traffic_share() > kStreams && !work.is_stencil))
    return std::nullopt;

  // The threads that are left may no longer fill the GPU. That risk is not taken on totals, which show no index or
  // table.
  const bool may_not_pay = counters.get(metric::kWaves).value_or(kResultsPerThread) < kResultsPerThread;
  if (may_not_pay && !counters.has(metric::kMemoryType)) return std::nullopt;

  const double gone = 1 - 1 / std::min(work.reuse(), kResultsPerThread);
  const double of_l1 = 1 - gone * ratio(work.loads.sectors, work.loads.sectors + work.stores.sectors) *
                               (1 - traffic.shared_part_of_l1.value_or(0));
  const double overhead = std::min(kInstructionsPerLoad * work.loads.requests, work.instructions - work.arithmetic);
  FixEffect effect;
  effect.keep(Unit::kL1, of_l1)
      .keep(Unit::kLoadStore, of_l1)
      .keep_instructions(1 - gone * ratio(overhead, work.instructions));
  if (traffic.l2_reads > 0 && traffic.l2)
    effect.keep(Unit::kL2,
                1 - ratio(gone * std::max(0.0, *traffic.l2_reads - *work.data_bytes / kSectorBytes), *traffic.l2));
  // What DRAM has to deliver is waited for in any case.
  effect.keep_latency(1 - gone * counters.stall_share({"long_scoreboard", "lg_throttle", "mio_throttle"}) *
                              std::max(0.0, 1 - model.traffic_share()));

  const bool is_stencil = work.is_stencil;
  Advice advice = about_reuse(counters, Space::kGlobal);
  if (is_stencil) advice.risks = "It takes more registers, and the last rows need their own bounds check.";
  advice.fix = {is_stencil ? "coarsen_stencil" : "tile"};
  advice.title =
      is_stencil ? "reloads every neighbour for each point of its stencil" : "loads the same data again and again";
  const std::optional<std::string> array = array_at(counters, busiest_load(counters, Space::kGlobal));
  advice.summary = strf("it loads {} times its {} of data{}; {}", format_number(work.reuse()),
                        format_bytes(*work.data_bytes), array ? ", most of all " + *array : "", busiest_units(model));
  advice.action = is_stencil
                      ? "Let each thread compute four or more points along the slowest index, and keep the neighbours "
                        "that they share in registers."
                      : "Load each value once for several results: let a thread compute four of them, or let the block "
                        "stage the data in shared memory.";
  if (may_not_pay)
    advice.risks = "A quarter of its threads would not fill the GPU, which can cost more than this saves.";
  // Only a stencil shows that it is neighbouring threads that load a value again. In far blocks no tile reaches it.
  return Proposal{advice, effect, may_not_pay || !is_stencil, Effort::kRewrite};
}

const Listed<KernelRule> kMissingReuseRule(
    {.cause = Cause("missing_reuse"),
     .precedence = 120,
     .check = check_missing_reuse,
     .needs = {{metric::kLoadRequests}, {metric::kDramReadBytes, metric::kL2ReadMisses}},
     .reads = {metric::kOpcodes, metric::kStalls, metric::kInstructions, metric::kWaves, metric::kMemoryType}});

}  // namespace
}  // namespace hotwarp::diagnose
