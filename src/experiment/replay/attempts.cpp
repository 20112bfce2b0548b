#include "experiment/replay/attempts.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/format.hpp"
#include "base/parallel.hpp"
#include "base/system/files.hpp"
#include "experiment/replay/ptx.hpp"
#include "import/cubin/code.hpp"
#include "model/kernels/gpu_facts.hpp"

namespace hotwarp::experiment {
namespace {

const Fix* advised(const KernelStats& stats, std::initializer_list<std::string_view> names) {
  const auto found = std::ranges::find_if(stats.flaws, [&](const Flaw& flaw) {
    return flaw.saving.value >= kLeastTriedSaving && std::ranges::count(names, flaw.fix.name) > 0;
  });
  return found == stats.flaws.end() ? nullptr : &found->fix;
}

// Only x changes, since the others often stand for something else. A row of under 16 threads wastes sectors.
std::vector<KernelVariant> with_other_blocks(const std::set<std::uint32_t>& sizes, Dim3 block,
                                             const KernelVariant& original) {
  std::vector<KernelVariant> variants;
  for (const std::uint32_t threads : sizes) {
    const std::uint32_t rows = block.y * block.z, width = threads / rows;
    if (width == block.x || width < std::min(block.x, 16U)) continue;
    KernelVariant& one = variants.emplace_back(original);
    one.name = "block_size", one.block = {width, block.y, block.z};
    one.macros = {{"threads", strf("{}", width * rows)}, {"x", strf("{}", width)}};
  }
  return variants;
}

// The blocks for each SM that are worth asking for: the next number that fewer registers allow, and half as many again
// as now. Under half its registers, a kernel spills whatever it is.
std::set<std::uint32_t> more_blocks(double registers, double threads, const Device& device) {
  const auto allowed = [&](double blocks) { return registers_allowed(threads, blocks, kRegistersPerSm); };
  const double most = std::min(32.0, static_cast<double>(device.max_threads_per_sm.value_or(0)) / threads);
  std::set<std::uint32_t> counts;
  std::uint32_t fitting = 1;
  for (std::uint32_t blocks = 1; blocks <= most && 2 * allowed(blocks) >= registers; ++blocks) {
    if (allowed(blocks) >= registers) fitting = blocks;
    if (blocks == fitting || (blocks + 1 <= most && allowed(blocks + 1) == allowed(blocks))) continue;
    if (counts.empty() || (counts.size() == 1 && 2 * blocks >= 3 * fitting)) counts.insert(blocks);
  }
  return counts;
}

// Each holds PTX, and comes back with a cubin. None does unless the PTX as it is gives the recorded instructions.
void assemble(const Ptx& ptx, const KernelVariant& original, const Workplace& place,
              std::vector<KernelVariant>& variants) {
  if (variants.empty()) return;
  const auto instructions = [&](std::string_view cubin) {
    return import::cubin::read_machine_code(cubin).functions[original.symbol];
  };
  variants.push_back({.code = ptx.text()});
  for_each_in_order(variants.size(), [&](std::size_t i) -> InOrder {
    Flags flags = flags_in_cubin(original.code);
    flags.insert(flags.end(), {"-Xptxas", "--entry=" + original.symbol});
    std::erase_if(flags,
                  [&](auto& one) { return variants[i].macros.contains("blocks") && one.starts_with("-maxrreg"); });
    const std::string file = strf("{}/{}.ptx", place.folder, i);
    write_file_atomically(file, variants[i].code);
    Compiled compiled = compile(file, flags, place);
    if (std::ranges::count(flags, kRelocatable) > 0) compiled = link({compiled}, original.symbol, original.code, place);
    variants[i].code = compiled.code, variants[i].symbol = original.symbol;
    return [] {};
  });
  // Without the file's other kernels, its constants lie elsewhere.
  const auto rebuilt = instructions(variants.back().code);
  const bool is_exact = std::ranges::equal(rebuilt, instructions(original.code), {}, &Sass::opcode, &Sass::opcode);
  std::erase_if(variants,
                [&](auto& one) { return !is_exact || one.code.empty() || instructions(one.code) == rebuilt; });
}

std::set<std::uint32_t> block_sizes(const KernelStats& stats, Search search, const Ptx& ptx, std::uint32_t threads) {
  std::set<std::uint32_t> sizes;
  if (search == Search::kWide && ptx.follows_block_size() && stats.shapes.front().launch.shared_bytes_per_block == 0)
    sizes = {threads > 128 ? 128U : 64U, 256, 512};
  if (const Fix* fix = advised(stats, {"block_size"}))
    sizes.insert(static_cast<std::uint32_t>(fix->settings.at("threads")));
  return sizes;
}

std::vector<KernelVariant> with_launch_bounds(const KernelStats& stats, Search search, const Ptx& ptx,
                                              std::uint32_t threads, const Device& device) {
  std::set<std::uint32_t> counts;
  if (search != Search::kNone && stats.occupancy_limiter == "registers")
    counts = more_blocks(static_cast<double>(stats.registers_per_thread.value_or(0)), threads, device);
  if (search == Search::kOneCap && counts.size() > 1) counts.erase(counts.begin());
  if (const Fix* fix = advised(stats, {"launch_bounds"}))
    counts.insert(static_cast<std::uint32_t>(fix->settings.at("blocks")));
  if (advised(stats, {"allow_more_registers"}) != nullptr) counts.insert(1);
  std::vector<KernelVariant> variants;
  variants.reserve(counts.size());
  for (const std::uint32_t blocks : counts) {
    variants.push_back({.name = blocks == 1 ? "allow_more_registers" : "launch_bounds",
                        .code = ptx.with_launch_bounds(threads, blocks),
                        .macros = {{"threads", strf("{}", threads)},
                                   {"blocks", strf("{}", blocks)},
                                   {"registers", strf("{}", registers_allowed(threads, blocks, kRegistersPerSm))}}});
  }
  return variants;
}

// Whether its arguments point into several allocations, and no two into the same one.
bool has_separate_arrays(const recording::Launch& launch) {
  std::set<std::uint64_t> starts;
  for (std::size_t at = 0; at + sizeof(void*) <= launch.arguments.size(); at += sizeof(void*)) {
    std::uint64_t address = 0;
    std::memcpy(&address, &launch.arguments[at], sizeof address);
    for (const recording::Region& region : launch.regions) {
      if (address - region.address < region.bytes && !starts.insert(region.address).second) return false;
    }
  }
  return starts.size() > 1;
}

// A load cannot start before a store that may go to the same place. `__restrict__` would also let it pass a barrier,
// behind which another thread's store may wait.
bool has_loads_held_by_stores(const KernelStats& stats, const KernelVariant& original) {
  if (stats.stalls.empty() || stats.stalls.front().name != "long_scoreboard") return false;
  const std::vector<Sass> code = import::cubin::read_machine_code(original.code).functions[original.symbol];
  const auto first = [&](std::string_view opcode, auto from) {
    return std::ranges::find(from, code.end(), opcode, &Sass::opcode);
  };
  return first("LDG", first("STG", code.begin())) != code.end() && first("BAR", code.begin()) == code.end() &&
         first("MEMBAR", code.begin()) == code.end();
}

std::vector<KernelVariant> from_source(VariantMaker& maker, store::RecordedKernel& kernel, const char* fix,
                                       const char* added, const char* removed = "") {
  std::vector<KernelVariant> variants;
  const auto variant = maker.with_flag(kernel, added, removed);
  if (variant && !variant->symbol.empty()) variants.emplace_back(*variant).name = fix;
  return variants;
}

}  // namespace

Attempts make_attempts(const KernelStats& stats, const Device& device, Search search, const std::string& launch_folder,
                       store::RecordedKernel& kernel, VariantMaker& maker, VariantMaker& hasty_maker) {
  if (!kernel.triton_note.empty()) return {};  // Its code is made for one configuration, which `replay --set` sweeps.
  if (advised(stats, {"drop_debug_flag"}) != nullptr)
    return {from_source(maker, kernel, "drop_debug_flag", "-lineinfo", "-G"), {}};

  const recording::Launch launch = read_launch(launch_folder);
  const KernelVariant original = original_of(launch_folder, launch);
  const Ptx ptx(original.code, original.symbol);
  const Dim3 block = original.shape_for(launch).block;
  const auto threads = static_cast<std::uint32_t>(block.volume());
  // One size or bound would not suit a kernel that is launched with several.
  const bool has_one_block = std::ranges::all_of(
      stats.shapes, [&](auto& one) { return one.launch.shape && one.launch.shape->block == block; });
  Attempts attempts{
      with_other_blocks(block_sizes(stats, has_one_block ? search : Search::kNone, ptx, threads), block, original), {}};
  if ((search != Search::kNone || advised(stats, {"no_cache_preference"}) != nullptr) &&
      std::ranges::any_of(launch.function_attributes, recording::divides_cache)) {
    attempts.exact.push_back({.name = "no_cache_preference",
                              .code = original.code,
                              .symbol = original.symbol,
                              .has_cache_preference = false});
  }
  if (advised(stats, {"math_intrinsics"}) != nullptr)
    attempts.rounding = from_source(maker, kernel, "math_intrinsics", "--use_fast_math");
  if (search == Search::kWide && has_separate_arrays(launch) && has_loads_held_by_stores(stats, original))
    std::ranges::move(from_source(hasty_maker, kernel, "restrict_pointers", "--restrict"),
                      std::back_inserter(attempts.exact));
  if (!ptx.has_kernel()) return attempts;

  std::vector<KernelVariant> from_ptx;
  if (has_one_block) from_ptx = with_launch_bounds(stats, search, ptx, threads, device);
  if (const Fix* fix = advised(stats, {"fast_division", "fast_roots"}))
    from_ptx.push_back({.name = fix->name, .code = ptx.with_approximations()});
  assemble(ptx, original, maker.place(), from_ptx);
  for (KernelVariant& one : from_ptx)
    (one.macros.empty() ? attempts.rounding : attempts.exact).push_back(std::move(one));
  return attempts;
}

}  // namespace hotwarp::experiment
