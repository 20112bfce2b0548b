#include "experiment/player/kernel_variant.hpp"

#include <cmath>

#include "base/format.hpp"
#include "base/system/files.hpp"
#include "experiment/player/player.hpp"
#include "inject/replay/image.hpp"
#include "inject/replay/protocol.hpp"

namespace hotwarp::experiment {

LaunchShape recorded_shape(const recording::Launch& launch) {
  const auto& [gx, gy, gz, bx, by, bz] = launch.shape;
  return {{gx, gy, gz}, {bx, by, bz}};
}

// As many threads in all, unless the grid is given too.
LaunchShape KernelVariant::shape_for(const recording::Launch& launch) const {
  const auto& [gx, gy, gz, bx, by, bz] = launch.shape;
  if (threads) return {grid.value_or(Dim3{gx, gy, gz}), {*threads, 1, 1}};
  const auto scaled = [](std::uint32_t blocks, std::uint32_t before, std::uint32_t after) {
    return static_cast<std::uint32_t>((std::uint64_t{blocks} * before + after - 1) / std::max(after, 1U));
  };
  const Dim3 now = block.value_or(Dim3{bx, by, bz});
  return {grid.value_or(Dim3{scaled(gx, bx, now.x), scaled(gy, by, now.y), scaled(gz, bz, now.z)}), now};
}

recording::Launch read_launch(const std::string& folder) {
  recording::Launch launch;
  const recording::MappedFile file(strf("{}/{}", folder, recording::kLaunchFile));
  return from_bytes(file.bytes(), launch) ? launch : throw PlayerFailure{recording::kDamaged};
}

KernelVariant original_of(const std::string& folder, const recording::Launch& launch) {
  const recording::MappedFile code(strf("{}/{}", folder, recording::kCodeFile));
  return {.code = std::string(code.bytes()), .symbol = launch.symbol, .is_as_recorded = true};
}

std::string load_command(std::size_t slot, const KernelVariant& variant, const recording::Launch& launch,
                         const std::string& work) {
  std::string code = new_file_name();
  write_file_atomically(strf("{}/{}", work, code), variant.code);
  for (const auto& [recorded, own] : variant.renamed_variables) code += strf(" {} {}", recorded, own);
  if (variant.is_launcher) return strf("launcher {} {}", slot, code);
  const auto [grid, block] = variant.shape_for(launch);
  // Dynamic shared memory is mostly so much a thread, and more than is needed does no harm.
  const double growth = std::max(1.0, block.volume() / recorded_shape(launch).block.volume());
  const double shared_bytes = variant.shared_bytes ? *variant.shared_bytes : std::ceil(launch.shared_bytes * growth);
  return strf("load {} {} {} {} {} {} {} {:.0f} {:d} {} {}", slot, grid.x, grid.y, grid.z, block.x, block.y, block.z,
              shared_bytes, variant.has_cache_preference, variant.symbol, code);
}

std::string new_file_name() {
  static int files = 0;
  return strf("file-{}", ++files);
}

}  // namespace hotwarp::experiment
