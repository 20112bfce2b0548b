#include "diagnose/kernel/study/trials.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::diagnose {
namespace {

Advice about_aliasing(const Trial& trial) {
  return {.cause = Cause("dependency_stalls"),
          .fix = {trial.name},
          .title = "is faster with `__restrict__` pointers",
          .summary = "its warps wait for loads that come after its stores, though its arrays are separate allocations",
          .action = "Mark each of its pointer parameters `__restrict__`.",
          .why = "A load cannot start before a store that might go to the same place, nor be kept across it.",
          .risks = "No launch may pass one array twice and write it. The recorded launch did not.",
          .expect = "The kernel takes as long as its replay did."};
}

Advice about_cache_preference(const Trial& trial) {
  return {
      .cause = Cause("low_occupancy"),
      .fix = {trial.name},
      .title = "is faster without its cache preference",
      .summary = "the program sets how an SM's memory is divided between L1 and shared memory",
      .action =
          "Drop its `cudaFuncSetCacheConfig` or shared-memory carve-out, or the device's, and let the driver choose.",
      .why = "The driver sets aside as much shared memory as the blocks can use, and leaves the rest to L1.",
      .risks = "Other kernels that have the preference may not gain. Results do not change.",
      .expect = "The kernel takes as long as its replay did."};
}

std::optional<Advice> about_configuration(const Trial& trial, const KernelStats& kernel) {
  if (trial.name == "restrict_pointers") return about_aliasing(trial);
  if (trial.name == "no_cache_preference") return about_cache_preference(trial);
  const auto knob = [&](const char* name) {
    return trial.knobs.contains(name) ? std::strtod(trial.knobs.at(name).c_str(), nullptr) : 0;
  };
  const auto& shape = kernel.shapes.empty() ? std::nullopt : kernel.shapes.front().launch.shape;
  if (knob("threads") == 0 || !shape) return std::nullopt;
  const std::optional<double> occupancy = kernel.figures.occupancy_pct;
  Advice advice{.cause = Cause("low_occupancy"),
                .fix = {trial.name, {{"threads", knob("threads")}}},
                .summary = strf("it has blocks of {} with {} registers a thread{}",
                                format_plural(static_cast<std::uint64_t>(shape->block.volume()), "thread"),
                                kernel.registers_per_thread.value_or(0),
                                occupancy ? strf(", and an occupancy of {}", format_percent(*occupancy)) : ""),
                .why = "The best launch configuration depends on too much to be worked out, so several were timed.",
                .expect = "The kernel takes as long as its replay did."};
  if (knob("blocks") == 0) {
    advice.title = strf("is faster in blocks of {} threads", knob("threads"));
    advice.action =
        strf("Launch it with `blockDim.x` = {} in place of {}, and scale `gridDim.x` to match, rounding up.", knob("x"),
             shape->block.x);
    advice.risks = "Other kernels that share the constant may not gain, or may depend on it.";
    return advice;
  }
  advice.fix.settings.insert({{"blocks", knob("blocks")}, {"registers", knob("registers")}});
  advice.title = strf("is faster with {} registers", knob("blocks") > 1 ? "fewer" : "more");
  advice.action = strf("Declare it with `__launch_bounds__({}, {})`, which allows {} registers.", knob("threads"),
                       knob("blocks"), knob("registers"));
  advice.risks = "It can then no longer be launched with larger blocks, and the bound suits only this kind of GPU.";
  return advice;
}

// The first instruction belongs to the kernel's declaration.
std::optional<SourceLocation> opening_line(const KernelStats& kernel) {
  if (!kernel.listing || kernel.listing->operations.empty()) return std::nullopt;
  const Listing::Operation& first = kernel.listing->operations.front();
  if (first.offset != 0 || first.line < 0) return std::nullopt;
  SourceLocation location = kernel.listing->lines.at(first.line).location;
  location.text = std::string(trim(location.text));
  return location;
}

}  // namespace

void take_trial(const Trial& trial, KernelStats& kernel) {
  const bool is_faster = trial.outcome == Trial::Outcome::kFaster;
  auto flaw = std::ranges::find(kernel.flaws, trial.name, [](const Flaw& one) { return one.fix.name; });
  if (const std::optional<Advice> advice = is_faster ? about_configuration(trial, kernel) : std::nullopt) {
    if (flaw == kernel.flaws.end()) flaw = kernel.flaws.insert(flaw, Flaw{*advice});
    flaw->fix = advice->fix, flaw->action = advice->action, flaw->risks = advice->risks, flaw->effort = Effort::kLaunch;
    flaw->source = opening_line(kernel);
  }
  if (flaw == kernel.flaws.end()) return;
  const auto saving = [&](std::optional<double> change_pct) { return std::max(0.0, -change_pct.value_or(0) / 100); };
  flaw->trial = trial;
  flaw->saving =
      is_faster ? Estimate{saving(trial.change_pct), saving(trial.high_pct), saving(trial.low_pct)} : Estimate();
  if (is_faster) flaw->basis = Basis::kMeasured;
}

}  // namespace hotwarp::diagnose
