#include "diagnose/choosing/triton_launches.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/calibration.hpp"
#include "model/kernels/gpu_facts.hpp"

namespace hotwarp::diagnose {

Advice advise_on_triton(const KernelStats& kernel, const Environment& environment) {
  constexpr double kMostRegisters = 255;
  const ShapeStats& main = kernel.shapes.front();
  const LaunchShape shape = main.launch.shape.value_or(LaunchShape());
  const double programs = shape.grid.volume(), threads = shape.block.volume();
  const double mean_ns = ratio(main.time.total_ns, main.time.count);
  const auto registers = static_cast<double>(main.launch.registers_per_thread.value_or(0));
  const auto sms =
      static_cast<double>(environment.devices.empty() ? 0 : environment.devices.front().sm_count.value_or(0));
  Advice advice{
      .fix = {"triton_configuration"},
      .basis = Basis::kHypothesis,
      .title = "is hot, and its configuration may not be the best",
      .summary = strf(
          "{} of {} with {} registers a thread take {}", format_plural(static_cast<std::uint64_t>(programs), "program"),
          format_plural(static_cast<std::uint64_t>(threads) / 32, "warp"), registers, format_duration(mean_ns)),
      .evidence = {{"kernel time", static_cast<double>(kernel.time.total_ns), "ns"}},
      .action = "Try other `num_warps` and `num_stages` on its replay, and collect its counters before a rewrite.",
      .why = "Its duration alone does not show whether it wastes time.",
      .risks = "The kernel may already be as fast as it can be. A block's size may be fixed by its algorithm."};
  // Threads beyond 256 share an SM's registers, and Triton then stops at their share.
  if (registers >= kMostRegisters || (threads > 256 && registers * threads >= kRegistersPerSm)) {
    advice.cause = Cause("local_memory");
    advice.title = "uses every register that it can have, so its blocks probably spill";
    advice.action = "Use a smaller block size, and loop over the data.";
    if (threads < 256) advice.action += " Or use more `num_warps`, up to 8, so that each holds less.";
    advice.why = "A block lives in the registers of its warps, and what does not fit goes to local memory.";
  } else if (2 * programs <= sms) {
    advice.cause = Cause("small_grid");
    advice.title = "has too few programs to fill the GPU";
    advice.action =
        strf("Launch at least {} programs: use smaller blocks, or split another dimension over the grid.", sms);
    advice.why = "A program runs on one SM.";
  } else if (mean_ns < 2 * calibration::kBlockStartNs * programs) {
    advice.cause = Cause("narrow_accesses");
    advice.title = "has so many small programs that starting them takes most of its time";
    advice.action = "Make its block size eight times as large, and its grid smaller to match.";
    advice.why = "The GPU starts only so many programs in a second, however little each does.";
  }
  return advice;
}

}  // namespace hotwarp::diagnose
